"""JSON Lines, JSON arrays and msgpack as chunks. Each event is framed first and decoded alone,
so that a bad one spoils no other.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, islice
from operator import itemgetter
from typing import Any

import msgpack
import msgspec
import numpy as np

from coterie.stream.errors import InputError
from coterie.stream.parse.batches import Chunk, empty_chunk
from coterie.stream.parse.blocks import ByteSource, read_blocks
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.reasons import LONGEST_LINE
from coterie.stream.parse.unsupported import refuse_binary
from coterie.stream.readers.mappings import Map, MapReader
from coterie.stream.runtime.jit import hot

LARGEST_SKIPPED = 16 << 20  # bytes of a msgpack event, past which its end is not searched for

_ARRAY_STARTS = bytes([*range(0x90, 0xA0), 0xDC, 0xDD])
_TAB, _LINE_FEED, _RETURN, _SPACE, _QUOTE, _COMMA, _BACKSLASH = b'\t\n\r ",\\'
_OPEN_ARRAY, _OPEN_MAP, _CLOSE_MAP = b"[{}"
_DEPTH, _IN_TEXT, _ESCAPED, _IN_ARRAY = range(4)


def json_chunks(source: ByteSource, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    """An event's number is its line, or in the format "json" its position."""
    reader = MapReader(msgspec.json.Decoder(Map).decode, source.name, options, stats)
    by_line, before = stats.format == "jsonl", 0
    for block in read_blocks(source, source if by_line else _one_value_a_line(source)):
        lines = block.data.splitlines()
        if lines and not before:
            _check_opening(lines[0], source.name, by_line)
        numbers: Sequence[int] = range(before + 1, before + len(lines) + 1)
        before += len(lines)
        if b"" in lines or any(map(bytes.isspace, lines)):
            filled = list(map(bytes.strip, lines))
            lines, numbers = list(compress(lines, filled)), list(compress(numbers, filled))
            stats.comments += (len(filled) - len(lines)) * by_line
        yield _chunk(reader, lines, numbers, block.pause)
        if block.error:
            raise block.error


def _check_opening(line: bytes, name: str, by_line: bool) -> None:
    if not line.lstrip().startswith(b"{"):
        refuse_binary(line, name)
    if by_line and len(line) > LONGEST_LINE and not line.rstrip().endswith(b"}"):
        raise InputError(
            f"{name}: starts with a line longer than {LONGEST_LINE:,} bytes; put each event on "
            "a line of its own, or for one array pass --format json"
        )


def _chunk(reader: MapReader, encoded: list[bytes], numbers: Sequence[int], pause: bool) -> Chunk:
    if not encoded:
        return empty_chunk(pause=pause)
    rows, notes = reader.read(encoded)
    return Chunk(rows, partial(_locate, encoded, numbers), notes, pause)


def _locate(encoded: list[bytes], numbers: Sequence[int], row: int) -> tuple[int, str]:
    """Ids are quoted as text, not as escapes."""
    raw = encoded[row][:4096]
    try:
        value = (msgspec.json if raw[0] < 128 else msgspec.msgpack).decode(raw)
        return numbers[row], msgspec.json.encode(value).decode()
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError):
        return numbers[row], raw.decode(errors="replace").strip()


def _one_value_a_line(source: ByteSource) -> Iterator[bytes]:
    """The elements of an array, or maps that follow one another, as JSON Lines."""
    state = np.zeros(4, np.int64)
    for received in source:
        lines = np.empty(2 * len(received), np.uint8)
        size, whole = _break_lines(np.frombuffer(received, np.uint8), state, lines)
        yield lines[:size].tobytes()
        if not whole:
            raise InputError(f"{source.name}: is not a JSON array of events, or has text after it")
    if state[_DEPTH]:
        raise InputError(
            f"{source.name}: the JSON ends early, or has an unclosed quote or bracket; "
            "write or copy it again"
        )


@hot
def _break_lines(text: np.ndarray, state: np.ndarray, lines: np.ndarray) -> tuple[int, bool]:
    """Returns the bytes written, and False if it stopped at text outside any array or map."""
    depth, in_text, escaped, in_array = state[0], state[1], state[2], state[3]
    size = 0
    for byte in text:
        if byte in (_LINE_FEED, _RETURN):
            byte = _TAB  # as harmless between values, and as wrong inside a text
        if in_text:
            in_text = int(escaped or byte != _QUOTE)
            escaped = int(byte == _BACKSLASH and not escaped)
        elif depth == 0:
            if byte not in (_TAB, _SPACE, _OPEN_ARRAY, _OPEN_MAP):
                return size, False
            depth, in_array = int(byte > _SPACE), int(byte == _OPEN_ARRAY)
            if byte != _OPEN_MAP:
                continue
        elif byte == _QUOTE:
            in_text = 1
        elif byte | 32 == _OPEN_MAP:  # square brackets differ from braces in this one bit
            depth += 1
        elif byte | 32 == _CLOSE_MAP:
            depth -= 1
            if depth == 0:
                lines[size] = byte
                size += 1 - in_array
                byte = _LINE_FEED
        elif byte == _COMMA and depth == in_array:
            byte = _LINE_FEED
        lines[size] = byte
        size += 1
    state[_DEPTH], state[_IN_TEXT] = depth, in_text
    state[_ESCAPED], state[_IN_ARRAY] = escaped, in_array
    return size, True


class _Frames:
    """Cuts msgpack into events: maps that follow one another, or the elements of arrays."""

    def __init__(self, in_arrays: bool) -> None:
        self.fault = ""
        self._unpacker = msgpack.Unpacker(max_buffer_size=2 * LARGEST_SKIPPED)
        self._in_arrays, self._left_in_array = in_arrays, 0
        self._rest, self._rest_start = b"", 0

    @property
    def unfinished(self) -> bool:
        return bool(self._rest or self._left_in_array)

    def cut(self, received: bytes) -> list[bytes]:
        self._unpacker.feed(received)
        data, events, start = self._rest + received, list[bytes](), 0
        while True:
            header_end, ends, more = self._ends()
            start = max(start, header_end - self._rest_start)
            bounds = [start, *(np.array(ends, np.int64) - self._rest_start).tolist()]
            events += map(data.__getitem__, map(slice, bounds, bounds[1:]))
            start = bounds[-1]
            if not more:
                break
        self._rest, self._rest_start = data[start:], self._rest_start + start
        if len(self._rest) > LARGEST_SKIPPED:
            self.fault = f"is larger than {LARGEST_SKIPPED:,} bytes"
        return events

    def _ends(self) -> tuple[int, list[int], bool]:
        """Where an array's header and each of a run of events end, and if more could follow."""
        unpacker, header_end, ends, more = self._unpacker, 0, list[int](), False
        skipped: Iterable[Any] = zip(iter(unpacker.skip, 0), iter(unpacker.tell, -1), strict=False)
        try:
            if self._in_arrays and not self._left_in_array:
                self._left_in_array = unpacker.read_array_header()
                header_end = unpacker.tell()
            skipped = islice(skipped, self._left_in_array if self._in_arrays else None)
            ends.extend(map(itemgetter(1), skipped))
            more = True
        except msgpack.OutOfData:
            pass
        except msgpack.StackError:
            self.fault = "is nested too deeply"
        except ValueError:
            self.fault = "is not valid msgpack"
        self._left_in_array -= len(ends) * self._in_arrays
        return header_end, ends, more


def msgpack_chunks(source: ByteSource, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    """An event's number is its position."""
    reader = MapReader(msgspec.msgpack.Decoder(Map).decode, source.name, options, stats)
    if not (head := source.peek(bool)):
        return
    if head[0] < 0x80:
        raise InputError(
            f"{source.name}: is not msgpack maps or an array of them; check its format"
        )
    frames, before = _Frames(head[0] in _ARRAY_STARTS), 0
    for received in source:
        events = frames.cut(received)
        numbers = range(before + 1, before + len(events) + 1)
        before += len(events)
        yield _chunk(reader, events, numbers, not source.keeps_up())
        if frames.fault:
            break
    if frames.fault or frames.unfinished:
        raise InputError(
            f"{source.name}: event {before + 1:,} {frames.fault or 'is cut short'}, "
            "so nothing after it can be read; write or copy it again"
        )
