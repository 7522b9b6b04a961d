"""Published tables that have no header, and whose columns are known from a name and a first row."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from coterie.stream.events.fields import SKIP
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk
from coterie.stream.parse.blocks import ByteSource
from coterie.stream.parse.delimited import text_chunks
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.sniffer import Layout, detect_layout, fixed_layout

_GENRES = (
    b"|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir"
    b"|Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
).split(b"|")
_FLAGGED_TITLE = rb"(\d+)\|([^|\r\n]*)(?:\|[^|\r\n]*){3}((?:\|[01]){19})"


def _colons_to_tabs(lines: bytes) -> bytes:
    return lines.replace(b"::", b"\t")


def _flags_to_genres(lines: bytes) -> bytes:
    """MovieLens 100K has a flag for each genre, and under 2,000 titles."""

    def spell(row: re.Match[bytes]) -> bytes:
        flags = zip(_GENRES, row[3].split(b"|")[1:], strict=True)
        genres = b"|".join(genre for genre, flag in flags if genre and flag == b"1")
        return b"\t".join((row[1], row[2], genres))

    return re.sub(rb"(?m)^" + _FLAGGED_TITLE, spell, lines)


class KnownTable(NamedTuple):
    format: str
    row: bytes  # a pattern for the first line
    kinds: tuple[str, ...] = ()  # the first is the default. With none, it is a plain table
    columns: str = ""
    file: str = ".*"  # a pattern for the file's name
    separator: str = "\t"
    rewrite: Callable[[bytes], bytes] | None = None


GOWALLA = KnownTable(
    "gowalla",
    rb"[^\t]+\t\d{4}-\d\d-\d\dT[\d:]+Z(\t-?[\d.]+(e-\d+)?){2}\t[^\t]+",
    ("visit",),
    "user,time,-,-,item",
)
_RATED = ("rate", "visit"), "user,item,value,time"
_TITLED = ("item",), "item,title,categories"
_KNOWN_TABLES = (
    GOWALLA,
    KnownTable("movielens", rb"\d+\t\d+\t\d\t\d+", *_RATED, file=r"(u\.data|u\w\.(base|test))\b.*"),
    KnownTable("movielens", rb"\d+::\d+::[\d.]+::\d+", *_RATED, rewrite=_colons_to_tabs),
    KnownTable("movielens", rb"\d+::.*\(\d{4}\) *::.*", *_TITLED, rewrite=_colons_to_tabs),
    KnownTable("movielens", _FLAGGED_TITLE, *_TITLED, rewrite=_flags_to_genres),
    KnownTable(
        "ciao",
        rb"(\d+,){5}\d{4}-\d\d-\d\d",
        ("rate", "visit"),
        "user,item,-,-,value,time",
        file=r"movie-ratings\..*",
        separator=",",
    ),
    KnownTable("table", rb"\d+::[^\s,;|]+", rewrite=_colons_to_tabs),
    KnownTable("table", rb"\d+::[^:]+::.*", file=r"movies\.dat.*", rewrite=_colons_to_tabs),
)


def recognize(name: str, first_line: bytes) -> KnownTable | None:
    for known in _KNOWN_TABLES:
        if re.fullmatch(known.row, first_line) and re.fullmatch(known.file, PurePath(name).name):
            return known
    return None


def known_table_chunks(
    known: KnownTable, source: ByteSource, options: ReadOptions, stats: ReadStats
) -> Iterator[Chunk]:
    """What the user says about kind and columns overrides what is known."""

    def layout(lines: Iterator[bytes]) -> Layout:
        if not known.kinds or options.columns or options.kind not in (None, *known.kinds):
            return detect_layout(lines, options, source.name)
        kind = options.kind or known.kinds[0]
        columns = known.columns.replace("value", "-") if kind == "visit" else known.columns
        settled = replace(options, kind=kind, columns=columns)
        fields, _ = settled.table_columns(None, source.name)
        found = fixed_layout(known.separator, settled.table_kind, fields)
        if known is GOWALLA:
            places = fixed_layout("\t", Kind.PLACE, (SKIP, SKIP, 1, 2, 0))
            return found._replace(places=places.dialect)
        return found

    return text_chunks(source, stats, layout, known.rewrite, options.schema)
