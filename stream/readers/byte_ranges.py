"""Dividing files among several readers: plain text at line ends, and any other file whole."""

import contextlib
import functools
import io
import itertools
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from coterie.stream.parse.batches import Chunk
from coterie.stream.parse.blocks import ByteSource, is_compressed, is_utf8, read_blocks
from coterie.stream.parse.delimited import text_chunks
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.sniffer import Layout, detect_layout
from coterie.stream.readers.detect import file_chunks, first_line
from coterie.stream.readers.known_tables import recognize

_HEAD_BYTES = 1 << 20  # the layout must show within these


class Range(NamedTuple):
    """Some whole lines of a file, or with no layout all of it."""

    path: str
    start: int
    stop: int
    layout: Layout | None = None

    def chunks(self, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
        if (layout := self.layout) is None:
            yield from file_chunks(self.path, options, stats)
            return
        above = functools.cache(self.lines_above)
        with contextlib.closing(_Window(self.path, self.start, self.stop)) as window:
            for chunk in text_chunks(ByteSource(window, self.path, None), stats, lambda _: layout):
                yield chunk._replace(locate=functools.partial(_locate, chunk, above))

    def lines_above(self) -> int:
        """Reads all that comes before, so it is for error messages."""
        with contextlib.closing(_Window(self.path, 0, self.start)) as window:
            source = ByteSource(window, self.path, None)
            return sum(len(block.data.splitlines()) for block in read_blocks(source, source))


def _locate(chunk: Chunk, lines_above: Callable[[], int], row: int) -> tuple[int, str]:
    line, text = chunk.locate(row)
    return lines_above() + line, text


class _Window:
    def __init__(self, path: str, start: int, stop: int) -> None:
        self._file, self._left = io.FileIO(path), stop - start
        self._file.seek(start)
        self.close = self._file.close

    def read(self, size: int) -> bytes:
        data = self._file.read(min(size, self._left))
        self._left -= len(data)
        return data


def divide(paths: Sequence[str], readers: int, options: ReadOptions) -> list[list[Range]]:
    """About as many bytes for each reader. One after another, their ranges are the files."""
    sizes = [os.path.getsize(path) for path in paths]
    each, before = sum(sizes) // readers + 1, 0
    shares: list[list[Range]] = [[] for _ in range(readers)]
    for path, size in zip(paths, sizes, strict=True):
        marks = range(each - before % each, size, each)
        for chunk in _cut(path, size, marks, options) if marks else [Range(path, 0, size)]:
            shares[(before + (chunk.start + chunk.stop) // 2) // each].append(chunk)
        before += size
    return shares


def _cut(path: str, size: int, marks: Sequence[int], options: ReadOptions) -> list[Range]:
    if not _is_plain_text(path, options):
        return [Range(path, 0, size)]
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        head = b"".join(ByteSource(io.BytesIO(text[:_HEAD_BYTES]), path, None))
        lines = head.splitlines(keepends=True)
        unread = (line.rstrip(b"\r\n") for line in lines)
        layout = detect_layout(unread, options, path)
        if recognize(path, first_line(head)) or (size > _HEAD_BYTES and next(unread, None) is None):
            return [Range(path, 0, size)]
        top = min(size, _HEAD_BYTES) - sum(map(len, lines[layout.skipped :]))
        ends = {text.find(b"\n", max(mark, top)) + 1 or size for mark in marks}
    further = layout._replace(skipped=0, notes=[])
    bounds = itertools.pairwise(sorted({0, *ends, size}))
    return [Range(path, start, stop, further if start else layout) for start, stop in bounds]


def _is_plain_text(path: str, options: ReadOptions) -> bool:
    stats = ReadStats()
    next(file_chunks(path, options, stats), None)
    with open(path, "rb") as file:
        packed = is_compressed(file.read(16))
    return stats.format in ("table", "events") and is_utf8(options.encoding) and not packed
