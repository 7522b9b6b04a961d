"""Recognising inputs that are not event lines or plain tables, so that none is misread as one."""

import re

from coterie.stream.errors import InputError
from coterie.stream.rows import LONGEST_LINE

_CONVERT = "which cannot be read; save it as event lines or as a CSV table"
_NAMES = {
    r"\.(graph|metis)": "a METIS graph",
    r"\.mtx": "a Matrix Market file",
    r"\.(json|jsonl|ndjson)": "JSON",
    r"\.(msgpack|mpk)": "msgpack",
    r"\.parquet": "Parquet",
    r"\.(gml|graphml|gexf|dot|gv)": "a graph markup file",
    r"\.(tar|tgz|zip)": "an archive",
}
_OPENINGS = {
    rb"%%?MatrixMarket": "a Matrix Market file",
    rb"% *(sym|asym|bip)\s+[a-z]*(weighted|positive|signed|ratings|dynamic)": "a KONECT file",
    rb'\s*(\{\s*"[^"]*"\s*:|\[\s*[\[{"]|[\[{]\s*$)': "JSON",
    rb"PAR1\x15": "Parquet",
    rb"(\x90|[\x91-\x9f]|\xdc..)?[\x81-\x8f][\xa1-\xbf][a-z]": "msgpack",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a spreadsheet",
    rb"%PDF-": "a PDF document",
    rb"\x28\xb5\x2f\xfd": "zstd data",
    rb"\s*<(\?xml|!(?i:doctype)|html)": "XML or a web page",
    rb"\*(?i:vertices)\s": "a Pajek network",
    rb"version https://git-lfs": "a Git LFS pointer in place of the data",
    rb"\d+::\S": "a table with :: between its cells",
}
_PSQL_RULE = rb"\s*-{3,}(\+-{3,})+\s*$"


def refuse_by_name(name: str) -> None:
    for ending, description in _NAMES.items():
        if re.search(rf"{ending}(\.(gz|bz2|xz))?$", name, re.IGNORECASE):
            raise InputError(f"{name}: by its name this is {description}, {_CONVERT}")


def refuse_by_line(line: bytes, name: str, opening: bool) -> None:
    """Check one of the first lines. `opening` says that only comments came before it."""
    if re.match(_PSQL_RULE, line):
        raise InputError(f"{name}: this is a table printed by psql, {_CONVERT}")
    if not opening:
        return
    for pattern, description in _OPENINGS.items():
        if re.match(pattern, line):
            raise InputError(f"{name}: this is {description}, {_CONVERT}")
    if line.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{name}: is not UTF-8 text; pass --encoding utf-16")
    refuse_binary(line, name)
    if len(line) > LONGEST_LINE:
        raise InputError(
            f"{name}: starts with a line longer than {LONGEST_LINE:,} bytes; "
            "put each event or row on a line of its own"
        )


def refuse_binary(line: bytes, name: str) -> None:
    if re.search(rb"[\x00-\x08\x0e-\x1a]", line):
        raise InputError(
            f"{name}: is binary data, not UTF-8 text; give event lines or a table, or name the "
            "text's encoding with --encoding"
        )
