"""From edges in any order to a graph, by an external sort that writes each edge once.

A block of edges is grouped into a grid of tiles, by the leading bits of its two ends. The rows of a
range of nodes are then found in one strip and one column of each block's grid.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coterie.stream.graph.builder import SLICE_ENTRIES, Slice, assemble
from coterie.stream.graph.csr import Graph
from coterie.stream.graph.edge_weights import count_exponents, no_exponents, scaled, weight_scale
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.scratch import Arena, Scratch

_BLOCK = 1 << 19
_GRID_BITS = 6
_GRID = 1 << _GRID_BITS
_FINE_BITS = 12  # slices are planned on a histogram with this many bits of the node
_NO_ROOM = np.empty(0, np.uint32), np.empty(0, np.float32)


class _Block(NamedTuple):
    ends: np.ndarray  # lesser end << 32 | greater end, by tile and then in order of arrival
    weights: np.ndarray  # float64; empty if all are 1
    tiles: np.ndarray  # where each begins
    shift: int


class EdgeSorter:
    """Loops are dropped. Of an edge's repeats, in either direction, the last gives the weight."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._arena = scratch, Arena(scratch)
        self._blocks: list[_Block] = []
        # Blocks are always this long, so the graph never depends on how the edges were batched.
        self._ends, self._weights, self._count = np.empty(_BLOCK, np.int64), np.empty(_BLOCK), 0
        self._loads = np.zeros(0, np.int64)
        self._exponents = no_exponents()

    def add(self, first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> None:
        done = 0
        while done < len(first):
            rest = first[done:], second[done:], weights[done:]
            used, self._count = _append(*rest, self._ends, self._weights, self._count)
            done += used
            if self._count == _BLOCK:
                self._seal()

    def scale(self) -> float:
        """The `weight_scale` of the edges so far."""
        self._seal()
        return weight_scale(self._exponents)

    def edges(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The edges so far, in an order that keeps each one's repeats as they came."""
        self._seal()
        for ends, weights, _, _ in self._blocks:
            weights = weights.copy() if len(weights) else np.ones(len(ends))
            yield (ends >> 32).astype(np.int32), ends.astype(np.int32), weights

    def graph(self, count: int, scale: float, add_repeats: bool = False) -> Graph:
        """The graph on `count` nodes, with weights multiplied by `scale`. Empties the sorter."""
        self._seal()
        blocks, self._blocks, self._arena = self._blocks, [], Arena(self._scratch)
        weighted = add_repeats or scale != 1 or any(len(block.weights) for block in blocks)
        local = threading.local()

        def make(span: tuple[int, int]) -> Slice:
            low, high = span
            offsets = np.zeros(high - low + 2, np.int64)
            for block in blocks:
                _scatter(block, low, high, scale, offsets[2:], *_NO_ROOM)
            np.cumsum(offsets, out=offsets)
            neighbors = np.empty(offsets[-1], np.uint32)
            weights = np.empty(offsets[-1] * weighted, np.float32)
            for block in blocks:
                _scatter(block, low, high, scale, offsets[1:], neighbors, weights)
            if not hasattr(local, "places"):
                local.places = np.zeros(count, np.uint32)
            degrees, end = merge_repeats(
                offsets[:-1], neighbors, weights, local.places, add_repeats
            )
            return Slice(slice(low, high), degrees, neighbors[:end], weights[:end])

        return assemble(make, self._spans(count), count, self._scratch)

    def _spans(self, count: int) -> list[tuple[int, int]]:
        """The strips of the widest grid, each halved until it makes a slice of modest size."""
        pending, spans = [(0, 1 << max(count - 1, 1).bit_length())], []
        totals = np.append(0, np.cumsum(self._loads))
        while pending:
            low, high = pending.pop()
            first, last = (min(x >> _FINE_BITS, len(self._loads)) for x in (low, high))
            # Below a bin of the histogram, its entries are taken to be spread evenly.
            entries = totals[last] - totals[first]
            if high - low < 1 << _FINE_BITS:
                entries = self._loads[first : first + 1].sum() * (high - low) >> _FINE_BITS
            if entries > 4 * SLICE_ENTRIES and high - low > 1:
                pending += [((low + high) // 2, high), (low, (low + high) // 2)]
            elif low < count:
                spans.append((low, min(high, count)))
        return spans

    def _seal(self) -> None:
        if self._count:
            ends, weights = self._ends[: self._count], self._weights[: self._count]
            weighted = bool((weights != 1).any())
            self._exponents += (
                count_exponents(weights) if weighted else count_exponents(weights[:1]) * len(ends)
            )
            block, loads = _tile(ends, weights if weighted else weights[:0])
            self._loads = np.pad(self._loads, (0, max(len(loads) - len(self._loads), 0)))
            self._loads[: len(loads)] += loads
            keep, self._count = self._arena.keep, 0
            self._blocks.append(block._replace(ends=keep(block.ends), weights=keep(block.weights)))


@hot
def _append(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    kept_weights: np.ndarray,
    count: int,
) -> tuple[int, int]:
    used = min(len(first), len(ends) - count)
    for edge in range(used):
        one, other = np.int64(first[edge]), np.int64(second[edge])
        ends[np.uint64(count)] = min(one, other) << 32 | max(one, other)
        kept_weights[np.uint64(count)] = weights[edge]
        count += one != other
    return used, count


@inline
def _tile_of(pair: int, shift: int) -> np.uint64:
    return np.uint64(pair >> 32 >> shift << _GRID_BITS | (pair & 0xFFFFFFFF) >> shift)


@kernel
def _tile(ends: np.ndarray, weights: np.ndarray) -> tuple[_Block, np.ndarray]:
    """A block, and how many ends it has in each bin of nodes."""
    last = shift = 0
    for pair in ends:
        last = max(last, pair & 0xFFFFFFFF)
    while last >> shift >= _GRID:
        shift += 1
    tiles = np.zeros(_GRID * _GRID + 2, np.int32)
    loads, counts, places = np.zeros((last >> _FINE_BITS) + 1, np.int64), tiles[2:], tiles[1:]
    for pair in ends:
        counts[_tile_of(pair, shift)] += 1
        loads[np.uint64(pair >> 32 >> _FINE_BITS)] += 1
        loads[np.uint64((pair & 0xFFFFFFFF) >> _FINE_BITS)] += 1
    for at in range(1, len(tiles)):
        tiles[at] += tiles[at - 1]
    tiled, tiled_weights = np.empty_like(ends), np.empty_like(weights)
    for edge in range(len(ends)):
        tile = _tile_of(ends[edge], shift)
        place = np.uint32(places[tile])
        places[tile] += 1
        tiled[place] = ends[edge]
        if len(weights):
            tiled_weights[place] = weights[edge]
    return _Block(tiled, tiled_weights, tiles, shift), loads


@inline
def _strips(block: _Block, low: int, high: int) -> range:
    return range(low >> block.shift, min(((high - 1) >> block.shift) + 1, _GRID))


@inline
def _edges_in(block: _Block, strip: int, across: int, turn: int) -> tuple[np.uint64, np.uint64]:
    """The tile whose lesser ends are in `strip` if `turn` is 32, or greater ends if it is 0."""
    tile = strip * _GRID + across if turn else across * _GRID + strip
    return np.uint64(block.tiles[tile]), np.uint64(block.tiles[tile + 1])


@hot
def _scatter(
    block: _Block,
    low: int,
    high: int,
    scale: float,
    places: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Advance each row's place past its edges. With no room for them, that only counts them."""
    for strip in _strips(block, low, high):
        for turn in (0, 32):
            for across in range(_GRID):
                for edge in range(*_edges_in(block, strip, across, turn)):
                    row = np.uint64((block.ends[edge] >> turn & 0xFFFFFFFF) - low)
                    if row < np.uint64(high - low):
                        place = np.uint64(places[row])
                        places[row] += 1
                        if len(neighbors):
                            neighbors[place] = block.ends[edge] >> (32 - turn) & 0xFFFFFFFF
                        if len(weights):
                            weight = block.weights[edge] if len(block.weights) else 1.0
                            weights[place] = scaled(weight, scale)


@kernel
def merge_repeats(
    offsets: np.ndarray, neighbors: np.ndarray, weights: np.ndarray, places: np.ndarray, add: bool
) -> tuple[np.ndarray, int]:
    """Close up the rows in place. `places` needs no clearing: a stale place fails the check."""
    degrees, end = np.empty(len(offsets) - 1, np.int32), 0
    for row in range(len(degrees)):
        start = end
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            neighbor = neighbors[entry]
            place = places[neighbor]
            repeat = (
                np.uint64(place - start) < np.uint64(end - start) and neighbors[place] == neighbor
            )
            if not repeat:
                place = places[neighbor] = np.uint32(end)
                neighbors[place] = neighbor
                end += 1
            if len(weights):
                weights[place] = weights[entry] + (weights[place] if add and repeat else 0)
        degrees[row] = end - start
    return degrees, end
