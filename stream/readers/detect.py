"""Recognising a file's format from its name and content, and handing it to that format's reader.

Readers are imported only when needed, so that a list of edges loads and compiles no other.
"""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from coterie.stream.errors import InputError, UsageError
from coterie.stream.parse.batches import Chunk
from coterie.stream.parse.blocks import ByteSource
from coterie.stream.parse.delimited import text_chunks
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.sniffer import detect_layout
from coterie.stream.parse.unsupported import refuse_by_name
from coterie.stream.readers.known_tables import GOWALLA, known_table_chunks, recognize
from coterie.stream.readers.metis_header import SAMPLE_BYTES, looks_like_metis, parse_header

COMPRESSED = r"(\.(gz|bz2|xz|zst|zstd))?"

_OPENING_BYTES = 4096
_OPENINGS = {
    "jsonl": rb'\s*\{[ \t]*"[^"\r\n]*"[ \t]*:',
    "json": rb'\s*(\[[ \t]*[\[{"]|([\[{]|\[[ \t]*\])[ \t]*[\r\n])',
    "msgpack": rb"(?s)([\x91-\x9f]|\xdc..|\xdd\x00...)?[\x81-\x8f][\xa1-\xbf][A-Za-z_]",
    "parquet": rb"PAR1\x15",
    "mtx": rb"(?i)%%?MatrixMarket",
    "konect": rb"\s*% *(sym|asym|bip)\s",
}
_ENDINGS = {
    "metis": "graph|metis",
    "mtx": "mtx",
    "jsonl": "jsonl|ndjson",
    "json": "json",
    "msgpack": "msgpack|mpk",
    "parquet": "parquet|pq",
}
_MESSAGES = ("jsonl", "json", "msgpack")


def file_chunks(path: str, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    try:
        file = io.FileIO(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path and its permissions") from None
    with file:
        if options.format is None:
            refuse_by_name(re.sub(f"{COMPRESSED}$", "", path), path)
        yield from stream_chunks(file, path, options, stats)


def stream_chunks(file: Any, name: str, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    if options.format == "foursquare":
        raise UsageError(f"{name}: is no folder; give the folder that holds socialgraph.dat")
    source = ByteSource(file, name, options.encoding)
    stats.format = chosen = options.format or _detect(source, options)
    if chosen in _MESSAGES:
        from coterie.stream.readers.json_msgpack import json_chunks, msgpack_chunks

        yield from (msgpack_chunks if chosen == "msgpack" else json_chunks)(source, options, stats)
    elif chosen == "parquet":
        from coterie.stream.readers.parquet import parquet_chunks

        yield from parquet_chunks(file, source, options, stats)
    elif chosen == "metis":
        from coterie.stream.readers.metis import metis_chunks

        yield from metis_chunks(source, options, stats)
    elif chosen in ("mtx", "konect"):
        from coterie.stream.readers.mtx_konect import Konect, MatrixMarket

        yield from (MatrixMarket if chosen == "mtx" else Konect)(source, options, stats).chunks()
    else:
        yield from _line_chunks(source, options, stats)


def _line_chunks(source: ByteSource, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    known = GOWALLA if options.format == "gowalla" else None
    if known is None and options.kind != "events":
        known = recognize(source.name, first_line(_opening(source)))
    if known:
        stats.format = known.format
        yield from known_table_chunks(known, source, options, stats)
        return
    layout = partial(detect_layout, options=options, name=source.name)
    watching = source.can_stall and _could_be_metis(source, options)
    yield from text_chunks(
        source, stats, layout, _MetisWatch(source) if watching else None, options.schema
    )


def _opening(source: ByteSource) -> bytes:
    """Enough to show a format, and never more than must arrive before the first event anyway."""

    def enough(head: bytes) -> bool:
        return bool(len(head) >= _OPENING_BYTES or re.search(rb"\S[ \t]*[\r\n]", head) or _by(head))

    head = source.peek(enough)
    return head[:_OPENING_BYTES] + b"\n" * (len(head) < _OPENING_BYTES)


def _by(opening: bytes) -> str | None:
    return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), None)


def first_line(opening: bytes) -> bytes:
    """The first that is neither blank nor a comment after %."""
    return next((x for x in opening.splitlines() if x.strip()[:1] not in (b"", b"%")), b"").strip()


def _detect(source: ByteSource, options: ReadOptions) -> str:
    named = (
        x for x, end in _ENDINGS.items() if re.search(rf"(?i)\.({end}){COMPRESSED}$", source.name)
    )
    found = _by(_opening(source)) or next(named, None)
    if options.kind == "events":
        return found if found in _MESSAGES else "events"
    if found is None and _could_be_metis(source, options):
        head = source.peek(lambda head: len(head) >= SAMPLE_BYTES or not source.keeps_up())
        found = "metis" if looks_like_metis(head, source.ended, source.name) else None
    return found or "table"


def _could_be_metis(source: ByteSource, options: ReadOptions) -> bool:
    unsaid = options.format is None and options.columns is None
    of_friends = options.kind in (None, "friend")
    return unsaid and of_friends and parse_header(first_line(_opening(source))) is not None


class _MetisWatch:
    """A slow pipe cannot be waited for, so it is taken for edges until it shows that it is not."""

    def __init__(self, source: ByteSource) -> None:
        self._source, self._head = source, b""

    def __call__(self, lines: bytes) -> bytes:
        if len(self._head) < SAMPLE_BYTES:
            self._head += lines[:SAMPLE_BYTES]
            due = self._source.ended or len(self._head) >= SAMPLE_BYTES
            if due and looks_like_metis(self._head, self._source.ended, self._source.name):
                raise InputError(
                    f"{self._source.name}: turns out to be a METIS graph, and its first lines were "
                    "taken for edges; start afresh with --format metis"
                )
        return lines
