"""Feeding the write queue from a pipe, a file or an iterable of lines."""

import contextlib
import io
import logging
import os
import select
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from coterie.daemon.write_queue import WriteQueue
from coterie.stream.errors import InputError
from coterie.stream.parse.batches import Chunk, stamped
from coterie.stream.readers.read import ReadOptions, read_chunks
from coterie.stream.runtime.jit import CompilingStopped
from coterie.stream.write.group_commit import WriteRequest

_PIPE_BYTES = 1 << 20  # the most that a pipe holds
_GRACE = 0.1  # seconds between looks at whether the daemon is stopping
_LINE_GRACE = 1.0  # seconds for which a stopping daemon waits for the end of a line

_log = logging.getLogger("coterie")


class _Drained:
    """A file that, once the daemon stops, gives what it already holds and ends with a line."""

    def __init__(self, file: Any, stopping: threading.Event) -> None:
        self.name = "standard input" if file.fileno() == 0 else "the stream"
        self.fileno, self._stopping = file.fileno, stopping
        self._left, self._mid_line, self.cut_short = _PIPE_BYTES, False, False
        self.empty = True  # so far

    def read(self, size: int) -> bytes:
        while not self._stopping.is_set():
            if self._has_bytes(_GRACE):
                return self._take(size)
        if self._left > 0 and self._has_bytes(0):
            received = self._take(min(size, self._left))
            self._left -= len(received)
            return received
        if not self._mid_line:
            return b""
        if self._left > -_PIPE_BYTES and self._has_bytes(_LINE_GRACE):
            self._left -= 1
            return self._take(1)
        # Half a line could be a valid but different event, so it must not pass for a last line.
        self.cut_short = True
        raise EOFError

    def close(self) -> None:
        """Let go of the pipe, so that its producer fails instead of writing what no one reads."""
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), self.fileno())

    def _has_bytes(self, seconds: float) -> bool:
        return bool(select.select([self.fileno()], [], [], seconds)[0])

    def _take(self, size: int) -> bytes:
        received = os.read(self.fileno(), size)
        self.empty &= not received
        self._mid_line = bool(received) and received[-1] not in b"\r\n"
        return received


def feed_from(
    source: Any, options: ReadOptions, write_queue: WriteQueue, stopping: threading.Event
) -> None:
    """Submit a binary file's events, or those of an iterable of blocks of whole lines."""
    if isinstance(source, io.BytesIO):
        _submit(*read_chunks(source, options), write_queue)
    elif not isinstance(source, io.IOBase):
        _submit("the stream", _chunks_of_blocks(source, options, stopping), write_queue)
    else:
        with contextlib.closing(_Drained(source, stopping)) as file:
            try:
                _submit(*read_chunks(file, options), write_queue)
            except CompilingStopped:
                if not file.empty:
                    raise
            except InputError:
                if not file.cut_short:
                    raise
                _log.warning("%s stopped in the middle of a line, which is left out", file.name)


def _submit(name: str, chunks: Iterable[Chunk], write_queue: WriteQueue) -> None:
    rows = 0
    for chunk in stamped(chunks):
        if (request := WriteRequest(name, [chunk])).rows or chunk.notes:
            write_queue.submit(request, retry=True)
            rows += request.rows
    _log.info("read %s events from %s, which has ended", f"{rows:,}", name)


def _chunks_of_blocks(
    blocks: Iterable[bytes | str], options: ReadOptions, stopping: threading.Event
) -> Iterator[Chunk]:
    for block in blocks:
        yield from read_chunks(block.encode() if isinstance(block, str) else block, options)[1]
        if stopping.is_set():
            return
