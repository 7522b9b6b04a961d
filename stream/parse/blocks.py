"""Files and pipes as chunks or blocks of whole lines, decompressed and decoded on the way."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import select
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from coterie.stream.errors import InputError
from coterie.stream.parse.reasons import LONGEST_LINE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_READ_BYTES = 1 << 19
_FULL_BLOCK = _READ_BYTES // 2
_MOST_WAIT = 0.025  # seconds of waiting after which what has arrived is handed over
_FAST_PIPE = 10e6  # bytes a second: a source this fast earns back its waits, and fills batches
_MAGIC_BYTES = 10
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,
}
_FAILURES = (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zstd.ZstdError)
_LINE_END = re.compile(rb"[\r\n]")


class Block(NamedTuple):
    data: bytes
    pause: bool = False  # the source is slow or has ended, so do not wait for the next block
    final: bool = False
    error: InputError | None = None  # what ended the source early


class _PeekableFile:
    """A file object that can be peeked at, and can be waited for."""

    def __init__(self, file: Any) -> None:
        self._read = getattr(file, "read1", file.read)
        self._peeked = b""
        self._poll = _poll_for(file)
        self._wait_left = _MOST_WAIT

    def peek(self) -> bytes:
        while len(self._peeked) < _MAGIC_BYTES and not _LINE_END.search(self._peeked):
            if not (chunk := self._take(_READ_BYTES)):
                break
            self._peeked += chunk
        return self._peeked

    def read(self, size: int) -> bytes:
        """What has arrived, up to a size. Waits only if that is nothing."""
        chunk, self._peeked = self._peeked[:size], self._peeked[size:]
        if len(chunk) < size <= _MAGIC_BYTES or not chunk:
            chunk += self._take(size - len(chunk))
        return chunk

    @property
    def can_stall(self) -> bool:
        return self._poll is not None

    def keeps_up(self) -> bool:
        """Wait a little for more bytes. False means that waiting longer would delay events."""
        if self._poll is None or self._peeked:
            return True
        started = time.monotonic()
        if self._wait_left > 0 and self._poll.poll(1000 * self._wait_left):
            self._wait_left -= time.monotonic() - started
            return True
        self._wait_left = _MOST_WAIT
        return False

    def _take(self, size: int) -> bytes:
        chunk = self._read(size)
        self._wait_left = min(_MOST_WAIT, self._wait_left + len(chunk) / _FAST_PIPE)
        return chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else chunk


def _poll_for(file: Any) -> Any:
    """A way to wait on a pipe, socket or terminal; None for what is always ready."""
    try:
        descriptor = file.fileno()
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        poll = select.poll()
    except (AttributeError, OSError):
        return None
    poll.register(descriptor, select.POLLIN)
    if sys.platform == "linux":
        import fcntl

        # A larger pipe lets the writer run on while a block is scanned.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)
    return poll


def is_compressed(data: bytes) -> bool:
    return any(re.match(magic, data) for magic in _COMPRESSIONS)


def is_utf8(encoding: str | None) -> bool:
    return codecs.lookup(encoding or "utf-8").name == "utf-8"


def _decoded(source: _PeekableFile, encoding: str | None) -> Iterator[bytes]:
    """The source as UTF-8 with no byte-order mark. Nothing else decodes an input.

    UTF-8 passes as it is, since each row is checked later, and a bad one spoils no other.
    """
    read, head = source.read, source.peek()
    for magic, opener in _COMPRESSIONS.items():
        if re.match(magic, head):
            read = opener(source).read1
    chunks, head = iter(lambda: read(_READ_BYTES), b""), b""
    if encoding and not is_utf8(encoding):
        chunks = map(str.encode, codecs.iterdecode(chunks, encoding))
    while codecs.BOM_UTF8.startswith(head) and (chunk := next(chunks, b"")):
        head += chunk
    yield head.removeprefix(codecs.BOM_UTF8)
    yield from chunks


class ByteSource:
    """The bytes of an input, in chunks of any size. A failure to read them is an `InputError`."""

    def __init__(self, file: Any, name: str, encoding: str | None) -> None:
        self.name, self.ended = name, False
        self._file = _PeekableFile(file)
        self.keeps_up, self.can_stall = self._file.keeps_up, self._file.can_stall
        self._chunks = self._read(encoding)
        self._head = b""
        self._fault: InputError | None = None

    def peek(self, enough: Callable[[bytes], object]) -> bytes:
        """The first bytes: enough of them, or all that there are."""
        while not enough(self._head) and (chunk := next(self._chunks, None)) is not None:
            self._head += chunk
        return self._head

    def __iter__(self) -> Iterator[bytes]:
        head, self._head = self._head, b""
        if head:
            yield head
        yield from self._chunks
        if self._fault:
            raise self._fault

    def _read(self, encoding: str | None) -> Iterator[bytes]:
        try:
            yield from _decoded(self._file, encoding)
        except _FAILURES as failure:
            self._fault = InputError(f"{self.name}: {_explain(failure, encoding)}")
        self.ended = True


class _Lines:
    """Gathers chunks into whole lines. Of an overlong line it keeps just enough to show that."""

    def __init__(self, longest: int) -> None:
        self.size, self._longest = 0, longest
        self._whole: list[bytes | memoryview] = []
        self._partial = bytearray()
        self._skipping = False
        self._held_return = False

    def add(self, chunk: bytes) -> None:
        if self._skipping:
            # Looking for one byte is many times faster than for either of two.
            if not (end := (b"\n" in chunk or b"\r" in chunk) and _LINE_END.search(chunk)):
                return
            self._skipping, self._held_return = False, end[0] == b"\r"
            chunk = chunk[end.end() :]
        if self._held_return and chunk:
            # The line was handed over at its carriage return; this line feed starts no other.
            chunk, self._held_return = chunk.removeprefix(b"\n"), False
        cut = chunk.rfind(b"\n") + 1
        cut = max(cut, chunk.rfind(b"\r", cut) + 1)
        if cut:
            self._complete(memoryview(chunk)[:cut])
            self._held_return = chunk.endswith(b"\r")
        self._partial += chunk[cut:]
        if len(self._partial) > self._longest:
            self._complete(b"\n")
            self._skipping = True

    def take(self, final: bool = False) -> bytes:
        if final:
            self._complete(b"")
        data, self._whole, self.size = b"".join(self._whole), [], 0
        return data

    def _complete(self, ending: bytes | memoryview) -> None:
        self._whole += (bytes(self._partial), ending)
        self.size += len(self._partial) + len(ending)
        self._partial.clear()


def read_blocks(
    source: ByteSource, chunks: Iterable[bytes], longest: int = LONGEST_LINE
) -> Iterator[Block]:
    """Blocks of a source's chunks, which may have been rewritten, up to a final one.

    A failure comes with that, after the whole lines before it.
    """
    lines = _Lines(longest)
    try:
        for chunk in chunks:
            lines.add(chunk)
            pause = not source.keeps_up()
            if pause or lines.size >= _FULL_BLOCK:
                yield Block(lines.take(), pause)
    except InputError as error:
        yield Block(lines.take(), pause=True, final=True, error=error)
    else:
        yield Block(lines.take(final=True), pause=True, final=True)


def _explain(failure: Exception, encoding: str | None) -> str:
    if isinstance(failure, UnicodeError):
        return f"is not {encoding or 'UTF-8'} text; name its real encoding with --encoding"
    if isinstance(failure, EOFError):
        return "the compressed data is truncated; download or copy the file again"
    if isinstance(failure, OSError) and failure.strerror:
        return f"cannot be read ({failure.strerror}); check the file and its disk"
    return f"is damaged or unreadable ({failure}); download or copy the file again"
