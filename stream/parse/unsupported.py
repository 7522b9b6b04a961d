"""Recognising inputs in no format of ours, so that none is misread as a plain table."""

import re

from coterie.stream.errors import InputError
from coterie.stream.parse.reasons import LONGEST_LINE

_CONVERT = "; give event lines, a CSV table, or another of the formats that --format lists"
_NAMES = {
    r"\.(gml|graphml|gexf|dot|gv)": "a graph markup file",
    r"\.(tar|tgz|zip)": "an archive",
    r"\.(xlsx?|ods)": "a spreadsheet",
}
_OPENINGS = {
    rb"PAR1\x15": "Parquet, and not text",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a spreadsheet",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG": "a binary image",
    rb"\s*<(\?xml|!(?i:doctype)|html)": "XML or a web page",
    rb"\*(?i:vertices)\s": "a Pajek network",
    rb"version https://git-lfs": "a Git LFS pointer in place of the data",
    rb"\d+::[^:\s,;|]+::": "a table with :: between its cells and other text above them",
    rb"%%?MatrixMarket": "a Matrix Market file, and not a plain table",
    rb'\s*(\{\s*"[^"]*"\s*:|\[\s*[\[{"]|[\[{]\s*$)': "JSON, and not a plain table",
}


def refuse_by_name(uncompressed: str, name: str) -> None:
    for ending, description in _NAMES.items():
        if re.search(f"{ending}$", uncompressed, re.IGNORECASE):
            raise InputError(f"{name}: by its name this is {description}{_CONVERT}")


def refuse_by_line(line: bytes, name: str) -> None:
    """Check a line that has only comments above it."""
    for pattern, description in _OPENINGS.items():
        if re.match(pattern, line):
            raise InputError(f"{name}: this is {description}{_CONVERT}")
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
