"""Opening any input as a graph: a store, or a file, pipe or object read once."""

import contextlib
import itertools
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coterie.inputs.usage import Usage
from coterie.stream.errors import CoterieError, UsageError, warn_of
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch, Events, Kind
from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.graph.from_store import link_graph, link_scale
from coterie.stream.parse.batches import NO_EVENTS, gather_batches
from coterie.stream.plurals import counted
from coterie.stream.readers.dump_folders import dump_format
from coterie.stream.readers.read import ReadOptions, ReadStats, read_chunks
from coterie.stream.readers.strict import strict
from coterie.stream.runtime.memory import buffer_bytes, needed_bytes, show_size
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.runtime.spill import spill_folder
from coterie.stream.runtime.threads import read_ahead
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import USERS
from coterie.stream.store.settings import Settings
from coterie.stream.store.view import View
from coterie.stream.write.admission import Admission, Drops

_BATCH_EVENTS = 1 << 18
_COUNTING_SECONDS = 2.0  # spent reading on past a budget, so as to say what it should be
NEED_A_STORE = [Kind.UNFRIEND, Kind.TRUST, Kind.UNTRUST, Kind.BLOCK, Kind.FORGET]
_log = logging.getLogger("coterie")


@dataclass
class OpenGraph:
    """An input's users are its nodes, in order of first appearance, and its links its edges."""

    names: StringArray
    load: Callable[[], Graph]  # call it once
    scale: Callable[[], float]  # what multiplies the weights, so that float32 can hold their sums
    scratch: Scratch
    view: View | None = None
    users: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    node_weights: np.ndarray | None = None  # if the file has them
    usage: Usage | None = None  # if the graph is on a cluster


@dataclass(frozen=True)
class Opening:
    """How to open an input."""

    options: ReadOptions = field(default_factory=ReadOptions)
    memory: int | None = None
    k: int = 1
    in_store: bool = False  # ingest into a temporary store what is not in one
    progress: Progress = quietly

    def needs(self, names: StringArray) -> int:
        return needed_bytes(names.size, len(names.text), self.k)

    def check_memory(self, names: StringArray, whole: bool = True) -> None:
        if self.memory is not None and self.needs(names) > self.memory:
            nodes = f"{names.size:,} nodes" if whole else f"the first {names.size:,} nodes alone"
            raise CoterieError(
                f"{show_size(self.memory)} of memory is too little: "
                f"{nodes} need --memory {show_size(self.needs(names))}"
            )


@contextlib.contextmanager
def open_graph(source: Any, opening: Opening) -> Iterator[OpenGraph]:
    """A bad line is an error here: the result would be that of another graph."""
    scratch = Scratch(buffer_bytes(opening.memory))
    if _is_store(source, opening.options):
        if opening.options.kind is not None or opening.options.columns is not None:
            raise UsageError(f"{source} is a store, which has no kind or columns; leave them out")
        with _open_store(Path(source), opening, scratch) as opened:
            yield opened
        return
    vocabulary, sorter, stats, seen = Vocabulary(), EdgeSorter(scratch), ReadStats(), Seen()
    batches: Iterator[Batch] = map(seen.count, _checked_batches(source, vocabulary, opening, stats))
    if not opening.in_store:
        batches = _sort_plain_edges(batches, sorter, vocabulary)
    if (first := next(batches, None)) is None and not opening.in_store:
        names, scale = vocabulary.users.names.since(0), sorter.scale()
        del vocabulary

        def load() -> Graph:
            graph = sorter.graph(names.size, scale)
            seen.tell(entry_count(graph) // 2, stats)
            return graph

        yield OpenGraph(names, load, lambda: scale, scratch, node_weights=stats.node_weights)
        return
    with tempfile.TemporaryDirectory(prefix="coterie-", dir=spill_folder()) as folder:
        _ingest(Path(folder), itertools.chain([first] if first else [], batches))
        del first, vocabulary
        with _open_store(Path(folder), opening, scratch) as opened:
            assert opened.view is not None
            seen.tell(opened.view.facts.get("links", 0), stats)
            yield replace(opened, node_weights=stats.node_weights)


def _is_store(source: Any, options: ReadOptions) -> bool:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return False
    return options.format is None and dump_format(Path(source)) is None


@dataclass
class Seen:
    """Counts what an input holds, so as to say what did not become an edge."""

    pairs: int = 0
    loops: int = 0
    ratings: int = 0

    def count(self, batch: Batch) -> Batch:
        kinds, first, second = batch.events[:3]
        social = (kinds == int(Kind.FRIEND)) | (kinds == int(Kind.TRUST))
        self.pairs += int(np.count_nonzero(social))
        self.loops += int(np.count_nonzero(social & (first == second)))
        rated = (kinds == int(Kind.RATE)) | (kinds == int(Kind.VISIT))
        self.ratings += int(np.count_nonzero(rated))
        return batch

    def tell(self, edges: int, stats: ReadStats) -> None:
        # METIS lists every edge from both of its ends, and that is no repeat.
        listed = 2 * edges if stats.format == "metis" else edges
        counts = [
            (self.pairs - self.loops - listed, "repeated, reversed or withdrawn links", ""),
            (self.loops, "loops", ""),
            (self.ratings, "ratings and visits", "rating or visit"),
            *((count, rule, "") for rule, count in stats.removed.items()),
        ]
        if others := ", ".join(counted(*entry) for entry in counts if entry[0] > 0):
            _log.info(f"Read {counted(edges, 'edges')}, not counting {others}.")
        if not edges:
            _log.warning("warning: the input has no links between users")


def _checked_batches(
    source: Any, vocabulary: Vocabulary, opening: Opening, stats: ReadStats
) -> Iterator[Batch]:
    def read() -> Iterator[Batch]:
        name, chunks = read_chunks(source, opening.options, stats)
        admitted = Admission(vocabulary, Settings(), ()).admit(name, chunks, drops := Drops())
        batches = gather_batches(admitted, vocabulary, name, _BATCH_EVENTS)
        for batch in batches:
            if (
                opening.memory is not None
                and opening.needs(vocabulary.users.names) > opening.memory
            ):
                deadline = time.monotonic() + _COUNTING_SECONDS
                whole = all(time.monotonic() < deadline for _ in batches)
                opening.check_memory(vocabulary.users.names, whole)
            yield batch
        notes.extend(drops.notes(name))

    count, notes = 0, list[str]()
    for batch in strict(read_ahead(read())):
        opening.progress("Reading edges", count := count + batch.accepted, None)
        yield batch
    warn_of(notes)


def _sort_plain_edges(
    batches: Iterator[Batch], sorter: EdgeSorter, vocabulary: Vocabulary
) -> Iterator[Batch]:
    """Put friendships in the sorter, and yield nothing.

    Trust, blocks and removals need a store. At the first, this yields the whole input instead.
    """
    counts = np.zeros(3, np.int64)
    for batch in batches:
        kinds = batch.events.kinds
        if kinds.max(initial=0) == Kind.FRIEND:
            sorter.add(batch.events.first, batch.events.second, batch.events.values)
        elif np.isin(kinds, NEED_A_STORE).any():
            yield from _replay(sorter, vocabulary, counts)
            yield batch
            yield from batches
        else:
            first, second, values = (x[kinds == Kind.FRIEND] for x in batch.events[1:4])
            sorter.add(first, second, values)
        counts += batch.new_users.size, batch.new_items.size, batch.new_words.size


def _replay(sorter: EdgeSorter, vocabulary: Vocabulary, counts: np.ndarray) -> Iterator[Batch]:
    """Batches with the first `counts` of each namespace's names, and the sorter's edges."""
    interners = vocabulary.users, vocabulary.items, vocabulary.words
    users, items, words = (x.names.first(count) for x, count in zip(interners, counts, strict=True))
    yield Batch(NO_EVENTS, users, items, words, 0, [], [])
    no_names = pack_strings([])
    for first, second, weights in sorter.edges():
        kinds, times = np.full(len(first), Kind.FRIEND, np.uint8), np.full(len(first), np.nan)
        events = Events(kinds, first, second, weights, times)
        yield Batch(events, no_names, no_names, no_names, 0, [], [])


def _ingest(folder: Path, batches: Iterator[Batch]) -> None:
    from coterie.operations.ingest import WriteSession
    from coterie.stream.write.apply import sort_batch

    with (
        contextlib.closing(Store(folder, create=True)) as store,
        contextlib.closing(WriteSession(store)) as writing,
    ):
        for batch in batches:
            writing.write(sort_batch(batch))


@contextlib.contextmanager
def _open_store(folder: Path, opening: Opening, scratch: Scratch) -> Iterator[OpenGraph]:
    with contextlib.closing(Store(folder, create=False)) as store, View(store) as view:
        users, names = view.live_users(), view.names(USERS)
        names = names if len(users) == names.size else names.take(users)  # which copies them
        opening.check_memory(names)
        load, scale = partial(link_graph, view, users, scratch), partial(link_scale, view)
        yield OpenGraph(names, load, scale, scratch, view, users)
