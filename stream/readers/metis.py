"""METIS graphs: a line `n m [fmt [ncon]]`, and then on line i the neighbours of node i."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coterie.stream.errors import InputError
from coterie.stream.events.interner import integer_of
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk, empty_chunk
from coterie.stream.parse.blocks import Block, ByteSource, read_blocks
from coterie.stream.parse.cells import ALL, CellWriter
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.validate import TEXT
from coterie.stream.plurals import counted
from coterie.stream.readers.metis_header import Header, parse_header
from coterie.stream.readers.objects import edge_kind, numbered_chunks
from coterie.stream.runtime.jit import hot

LONGEST_NEIGHBOR_LINE = 16 << 20

_LINE_FEED, _RETURN, _SPACE, _TAB, _PERCENT = b"\n\r \t%"
_COMMENT = -1
_CONTROLS = bytes(range(32)).translate(None, b"\t\n\r")
_REMEDY = "if this is no METIS graph, pass --format table"
_OPENING = re.compile(rb"((?:[ \t]*(?:%[^\r\n]*)?(?:\r\n?+|\n))*+)([^\r\n]*)\r?\n?")


class _Words(NamedTuple):
    counts: np.ndarray  # for each line: its words, or _COMMENT
    integers: np.ndarray  # for each word: its value, or TEXT
    spans: np.ndarray


@hot
def _split(text: np.ndarray, words: _Words) -> tuple[int, int, int]:
    """Split text that ends with a line end. Returns lines, words, and the longest line's size."""
    lines = total = first = line_start = longest = position = 0
    comment = False
    while position < len(text):
        byte, start = text[position], position
        position += 1
        if byte in (_LINE_FEED, _RETURN):
            if byte == _RETURN and position < len(text) and text[position] == _LINE_FEED:
                position += 1
            words.counts[lines] = _COMMENT if comment else total - first
            longest = max(longest, start - line_start)
            lines, first, line_start, comment = lines + 1, total, position, False
        elif byte == _PERCENT and total == first:
            comment = True
        elif not comment and byte != _SPACE and byte != _TAB:
            while text[position] > _SPACE:
                position += 1
            words.integers[total] = integer_of(text, start, position)
            words.spans[total, 0], words.spans[total, 1] = start, position
            total += 1
    return lines, total, longest


class _Body:
    """Reads the lines below the header, and holds them to what it promised."""

    def __init__(self, header: Header, lines: int, name: str, kind: Kind, stats: ReadStats) -> None:
        self.header, self._name, self._kind, self._stats = header, name, kind, stats
        self._lines, self._nodes = lines, 0
        self._entries = self._loops = 0
        self._node_weights: list[np.ndarray] = []

    def chunk(self, block: Block) -> Chunk:
        data, words = block.data, self._words(block.data)
        lines = np.flatnonzero(words.counts != _COMMENT)
        counts, numbers = words.counts[lines], self._lines + 1 + lines
        nodes = self._nodes + 1 + np.arange(len(lines))
        lead, step = self.header.lead, self.header.step
        real = nodes <= self.header.nodes
        self._check(~real & (counts > 0), numbers, "is past the last node that the header promises")
        odd = real & ((counts < lead) | ((counts - lead) % step != 0))
        self._check(odd, numbers, "lacks a weight that the header promises")
        self._lines, self._nodes = self._lines + len(words.counts), self._nodes + int(real.sum())
        self._stats.comments += len(words.counts) - int(real.sum())
        counts, nodes, numbers = counts[real], nodes[real], numbers[real]
        firsts, degrees = np.cumsum(counts) - counts, (counts - lead) // step
        if self.header.weights:
            weights = words.integers[firsts + self.header.sizes]
            self._check(weights < 0, numbers, "has a node weight that is no whole number")
            self._node_weights.append(weights)
        at = np.repeat(firsts + lead - step * (np.cumsum(degrees) - degrees), degrees)
        at += step * np.arange(len(at))
        owners, neighbors = np.repeat(nodes, degrees), words.integers[at]
        numbers = np.repeat(numbers, degrees)
        outside = (neighbors < 1) | (neighbors > self.header.nodes)
        self._check(outside, numbers, f"names a node outside 1 to {self.header.nodes:,}")
        self._entries += len(at)
        self._loops += int((owners == neighbors).sum())
        if not len(at):
            return empty_chunk(pause=block.pause)
        writer = CellWriter(len(at))
        writer.put_integers(ALL, 0, owners)
        writer.put_integers(ALL, 1, neighbors)
        if step == 2:
            writer.put_spans(ALL, 2, data, *words.spans[at + 1].T)
            writer.cells.marks[:, 2] = np.maximum(words.integers[at + 1], TEXT)

        def locate(row: int) -> tuple[int, str]:
            return int(numbers[row]), f"{owners[row]} {neighbors[row]}"

        return Chunk(writer.rows(self._kind), locate, pause=block.pause)

    def finish(self) -> None:
        nodes, edges = self.header.nodes, self.header.edges
        # An isolated last node may have lost its line with the file's last line end.
        complete = self._nodes >= nodes - (self.header.lead == 0)
        if not complete or self._entries not in (2 * edges, 2 * edges - self._loops, edges):
            raise InputError(
                f"{self._name}: its header promises {counted(nodes, 'nodes')} and "
                f"{counted(edges, 'edges')}, but it lists {counted(self._nodes, 'nodes')} and "
                f"{counted(self._entries, 'ends of edges')}, so it is cut short or its header is "
                f"wrong; {_REMEDY}"
            )
        if self._node_weights and nodes:
            self._stats.node_weights = np.concatenate(self._node_weights).astype(float)

    def _words(self, data: bytes) -> _Words:
        if data and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        most = len(data) // 2
        words = _Words(*(np.empty(shape, np.int64) for shape in (len(data), most, (most, 2))))
        # Every control character could start a word, and the arrays have no room for that.
        if len(data.translate(None, _CONTROLS)) < len(data):
            raise InputError(f"{self._name}: is binary data, not a METIS graph; check the file")
        lines, total, longest = _split(np.frombuffer(data, np.uint8), words)
        if longest > LONGEST_NEIGHBOR_LINE:
            raise InputError(
                f"{self._name}: has a line longer than {LONGEST_NEIGHBOR_LINE:,} bytes; "
                "write the graph as a list of edges"
            )
        return _Words(words.counts[:lines], words.integers[:total], words.spans[:total])

    def _check(self, faults: np.ndarray, numbers: np.ndarray, reason: str) -> None:
        if faults.any():
            raise InputError(f"{self._name}, line {numbers[faults.argmax()]}: {reason}; {_REMEDY}")


def metis_chunks(source: ByteSource, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    """Every node as a user, in order, and then each edge once from either end."""
    kind = edge_kind(source.name, options, ("friend", "trust"))
    body = None
    for block in read_blocks(source, source, LONGEST_NEIGHBOR_LINE):
        if block.error:
            raise block.error
        if opening := body is None:
            found = _OPENING.match(block.data)
            assert found is not None
            stats.comments += len(found[1].splitlines()) + bool(found[2])
            if not found[2]:
                continue
            body = _Body(_header(found[2], source.name), stats.comments, source.name, kind, stats)
            block = block._replace(data=block.data[found.end() :])
        assert body is not None
        # Checked first, so that a file that is something else is refused with nothing stored.
        chunk = body.chunk(block)
        if block.final:
            body.finish()
        if opening:
            yield empty_chunk(list(_notes(body.header, source.name)))
            yield from numbered_chunks(Kind.USER, body.header.nodes, source.name, stats)
        yield chunk


def _header(line: bytes, name: str) -> Header:
    if (header := parse_header(line)) is None:
        raise InputError(f"{name}: does not start with `n m [fmt [ncon]]`; {_REMEDY}")
    return header


def _notes(header: Header, name: str) -> Iterator[str]:
    if header.sizes:
        yield f"{name}: ignored the nodes' sizes"
    if header.weights > 1:
        yield f"{name}: ignored all but the first of each node's {header.weights} weights"
