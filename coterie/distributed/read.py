"""Opening files as a graph on a cluster: each worker reads its own files or ranges of bytes.

A worker numbers the ids that it meets by itself. The client merges these lists in the order of
the input, so nodes get the numbers that one process would give them.
"""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from coterie.distributed import refinement  # noqa: F401 (it registers itself)
from coterie.distributed.graph import Level, as_graph
from coterie.distributed.shuffle import shuffle
from coterie.distributed.usage import Usage
from coterie.distributed.worker_pool import WorkerPool, WorkerState
from coterie.inputs.checks import is_store
from coterie.inputs.graph import NEED_A_STORE, count_links, log_edges
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.events.interner import Interner, Vocabulary
from coterie.stream.events.kinds import Kind
from coterie.stream.events.strings import StringArray
from coterie.stream.graph import csr as graphs
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.edge_weights import count_exponents, no_exponents, weight_scale
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.graph.source import GraphSource, SourceOptions
from coterie.stream.parse.batches import Chunk, gather_batches
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.reasons import BAD_QUOTE
from coterie.stream.readers.byte_ranges import Range, divide
from coterie.stream.readers.strict import strict
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.scratch import Arena, Scratch

if TYPE_CHECKING:
    from distributed import Client

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]

_BATCH_EVENTS = 1 << 19


@dataclass
class _ReadSummary:
    """What reading shows, besides ids and edges."""

    stats: ReadStats = field(default_factory=ReadStats)
    notes: list[str] = field(default_factory=list)
    weighted: bool = False
    exponents: np.ndarray = field(default_factory=no_exponents)

    def add(self, other: "_ReadSummary") -> None:
        self.stats.counts += other.stats.counts
        self.stats.removed += other.stats.removed
        self.stats.format = other.stats.format or self.stats.format
        if other.stats.node_weights is not None:
            self.stats.node_weights = other.stats.node_weights
        self.notes += other.notes
        self.weighted |= other.weighted
        self.exponents += other.exponents


@contextlib.contextmanager
def open_distributed(
    path: str, options: SourceOptions, client: "Client", usage: Usage
) -> Iterator[GraphSource]:
    """Like `open_graph`, for a file or a folder of files that every worker has at this path."""
    with contextlib.closing(WorkerPool(client, usage)) as pool:
        source, scratch = _Input(pool, path, options), Scratch(buffer_bytes(None))
        graph, summary = source.graph(scratch), source.summary
        warn_of(dict.fromkeys(summary.notes))
        log_edges(entry_count(graph) // 2, summary.stats)
        scale, weights = weight_scale(summary.exponents), summary.stats.node_weights
        yield GraphSource(source.names, lambda: graph, options, scratch, scale, weights)


class _Input:
    names: StringArray
    summary: _ReadSummary

    def __init__(self, pool: WorkerPool, path: str, options: SourceOptions) -> None:
        self._pool, self._path, self._options = pool, path, options
        self._traffic = pool.usage.stats("reading", 0)
        self._files: list[tuple[str, int]] | None = None
        self._job = ""

    def graph(self, scratch: Scratch) -> Graph:
        self._pool.retry(self._read)
        counts = self.summary.stats.counts
        if 2 * (counts["pairs"] - counts["loops"]) > graphs.LARGE_ENTRIES:
            return as_graph(Level(self._pool, self._distribute), np.ones(self.names.size))
        # So few edges are no more than a coarse graph, and are cut where that would be.
        sorter = _sorted(itertools.chain(*self._pool.retry(self._fetch)), scratch)
        return sorter.graph(self.names.size, weight_scale(self.summary.exponents))

    def _fetch(self) -> list[list[Edges]]:
        self._read()
        return self._pool.call(self._traffic, _all_edges)

    def _distribute(self, level: int) -> np.ndarray:
        self._read()
        pool, count, scale = self._pool, self.names.size, weight_scale(self.summary.exponents)
        self._options.progress("Distributing edges", 0, None)
        pool.call(self._traffic, _build_partial, count, scale)
        degrees = shuffle(pool, level, count, self.summary.weighted, add=False)
        step = len(pool.workers)
        pool.usage.entries = [int(degrees[number::step].sum()) for number in range(step)]
        return degrees

    def _read(self) -> None:
        """Unless the present pool has done so."""
        pool, options = self._pool, self._options.read
        if self._job == pool.job:
            return
        ranges = pool.call(self._traffic, _divide, self._list_same_files(), options, only=0)[0]
        self._options.progress("Reading on workers", 0, len(ranges))
        summary, users = _ReadSummary(), Interner()
        for own in pool.call(self._traffic, _read_ranges, ranges, options):
            summary.add(own)
        counts = summary.stats.counts
        if len(ranges) > 1 and sum(map(bool, ranges)) == 1 and counts["pairs"] > _BATCH_EVENTS:
            summary.notes.append(
                f"{self._path}: one worker had to read all of it; to share that out, give plain "
                "UTF-8 lines or a folder of several files"
            )
        if summary.stats.node_weights is not None and len(self._files or ()) > 1:
            raise InputError(f"{self._path}: has a file with node weights; give that file alone")
        for number in range(len(ranges)):
            names = pool.call(self._traffic, _names, only=number)[0]
            users.extend(names.take(np.flatnonzero(users.find_all(names) < 0)))
            pool.call(self._traffic, _renumber, users.find_all(names), only=number)
        names = users.names.since(0)
        if self._job and not (
            counts == self.summary.stats.counts and all(map(np.array_equal, names, self.names))
        ):
            raise InputError(f"{self._path}: changed while it was being cut; run this again")
        self.names, self.summary, self._job = names, summary, pool.job

    def _list_same_files(self) -> list[str]:
        lists = self._pool.call(self._traffic, _list_files, self._path)
        self._files = self._files or lists[0]
        for worker, files in zip(self._pool.workers, lists, strict=True):
            if files != self._files:
                raise InputError(
                    f"{self._path}: has changed, or is different on the Dask worker {worker}; "
                    "give every worker the same input"
                )
        return [path for path, _ in self._files]


def _list_files(worker: WorkerState, path: str) -> list[tuple[str, int]]:
    """A folder's files come in order of name, less the hidden ones and markers like _SUCCESS."""
    source = Path(path)
    if not source.exists():
        raise InputError(
            f"{path}: is not there for the Dask worker {worker.address}; "
            "every worker needs the input at this path"
        )
    if is_store(source):
        raise UsageError(
            f"{path}: is a store, which only its own machine may open; "
            "leave out --dask, or give a file of its edges"
        )
    files = [source]
    if source.is_dir():
        files = sorted(x for x in source.iterdir() if not x.name.startswith((".", "_")))
    if not files:
        raise InputError(f"{path}: holds no files; give a file of edges, or a folder of them")
    for file in files:
        if not file.is_file():
            raise UsageError(f"{file}: is no plain file, which --dask needs; save the edges in one")
    return [(str(file), os.path.getsize(file)) for file in files]


def _divide(worker: WorkerState, paths: list[str], options: ReadOptions) -> list[list[Range]]:
    return divide(paths, worker.workers, options)


def _read_ranges(
    worker: WorkerState, ranges: list[list[Range]], options: ReadOptions
) -> _ReadSummary:
    vocabulary, arena, summary, batches = Vocabulary(), Arena(worker.scratch), _ReadSummary(), []
    for lines in ranges[worker.number]:
        chunks = (_checked(chunk, lines) for chunk in lines.chunks(options, summary.stats))
        read = gather_batches(chunks, vocabulary, lines.path, _BATCH_EVENTS)
        for batch in strict(read, summary.notes.extend):
            events = count_links(summary.stats, batch).events
            friends = events.kinds == Kind.FRIEND
            first, second, weights = (column[friends] for column in events[1:4])
            summary.exponents += count_exponents(weights[first != second])
            summary.weighted |= (weighted := bool((weights != 1).any()))
            batches.append(
                tuple(map(arena.keep, (first, second, weights[: weighted * len(first)])))
            )
    worker.held = {"batches": batches, "names": vocabulary.users.names}
    return summary


def _checked(chunk: Chunk, lines: Range) -> Chunk:
    """Rows are checked, since a batch leaves out the removal of what this worker has not seen."""
    kinds, problems = chunk.rows.kinds, chunk.rows.problems
    if kinds.any() and (refused := np.isin(kinds, NEED_A_STORE) & (problems == 0)).any():
        row = int(refused.argmax())
        raise InputError(
            f"{lines.path}, line {chunk.locate(row)[0]}: "
            f"{Kind(kinds[row]).word} needs a store, so it cannot be read across workers; "
            "leave out --dask, or give the final links as a table of friendships"
        )
    if (
        lines.layout
        and problems.any()
        and problems[row := int((problems != 0).argmax())] == BAD_QUOTE
    ):
        raise InputError(
            f"{lines.path}, line {chunk.locate(row)[0]}: {chunk.rows.reason(row)}. "
            "With --dask, a cell must also keep to one line"
        )
    return chunk


def _names(worker: WorkerState) -> StringArray:
    return worker.held.pop("names")


def _renumber(worker: WorkerState, numbers: np.ndarray) -> None:
    worker.held["numbers"] = numbers


def _edges(worker: WorkerState) -> Iterator[Edges]:
    """What this worker read, with the client's numbers. It then forgets them."""
    numbers = worker.held.pop("numbers")
    for first, second, weights in worker.held.pop("batches"):
        yield numbers[first], numbers[second], weights if len(weights) else np.ones(len(first))


def _all_edges(worker: WorkerState) -> list[Edges]:
    return list(_edges(worker))


def _build_partial(worker: WorkerState, count: int, scale: float) -> None:
    worker.held["partial"] = _sorted(_edges(worker), worker.scratch).graph(count, scale)


def _sorted(batches: Iterable[Edges], scratch: Scratch) -> EdgeSorter:
    sorter = EdgeSorter(scratch)
    for edges in batches:
        sorter.add(*edges)
    return sorter
