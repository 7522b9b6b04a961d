"""Opening any input as a graph: a store, or a file, pipe or object read once."""

import contextlib
import itertools
import logging
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coterie.inputs.checks import is_store
from coterie.stream.errors import UsageError, warn_of
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch, Events, Kind
from coterie.stream.events.strings import pack_strings
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.graph.source import DEFAULT_OPTIONS, GraphSource, SourceOptions
from coterie.stream.parse.batches import NO_EVENTS, gather_batches
from coterie.stream.plurals import counted
from coterie.stream.readers.read import ReadStats, read_chunks
from coterie.stream.readers.strict import strict
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.runtime.spill import spill_folder
from coterie.stream.runtime.threads import read_ahead
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import LINK_COUNT
from coterie.stream.store.settings import Settings
from coterie.stream.store.view import View
from coterie.stream.write.admission import Admission, Drops

_BATCH_EVENTS = 1 << 18
_COUNTING_SECONDS = 2.0  # spent reading on past a budget, so as to say what it should be
NEED_A_STORE = [Kind.UNFRIEND, Kind.TRUST, Kind.UNTRUST, Kind.BLOCK, Kind.FORGET]
_log = logging.getLogger("coterie")


@contextlib.contextmanager
def open_graph(source: Any, options: SourceOptions = DEFAULT_OPTIONS) -> Iterator[GraphSource]:
    """An input's users are its nodes, in order of first appearance, and its links its edges.

    A bad line is an error here: the result would be that of another graph.
    """
    if is_store(source) and options.read.format is None:
        if not options.read.undecided:
            raise UsageError(f"{source} is a store, which has no kind or columns; leave them out")
        with _open_store(Path(source), options) as opened:
            yield opened
        return
    scratch = Scratch(buffer_bytes(options.budget))
    vocabulary, sorter, stats = Vocabulary(), EdgeSorter(scratch), ReadStats()
    batches = _checked_batches(source, vocabulary, options, stats)
    if not options.needs_store:
        batches = _sort_plain_edges(batches, sorter, vocabulary)
    if (first := next(batches, None)) is None and not options.needs_store:
        names, scale = vocabulary.users.names.since(0), sorter.scale()
        del vocabulary

        def build() -> Graph:
            graph = sorter.graph(names.size, scale)
            log_edges(entry_count(graph) // 2, stats)
            return graph

        yield GraphSource(names, build, options, scratch, scale, stats.node_weights)
        return
    with tempfile.TemporaryDirectory(prefix="coterie-", dir=spill_folder()) as folder:
        _ingest(Path(folder), itertools.chain([first] if first else [], batches))
        del first, vocabulary
        with _open_store(Path(folder), options) as opened:
            assert opened.view is not None
            log_edges(opened.view.fact(LINK_COUNT), stats)
            opened.scratch, opened.node_weights = scratch, stats.node_weights
            yield opened


def count_links(stats: ReadStats, batch: Batch) -> Batch:
    kinds, first, second = batch.events[:3]
    social = (kinds == int(Kind.FRIEND)) | (kinds == int(Kind.TRUST))
    rated = (kinds == int(Kind.RATE)) | (kinds == int(Kind.VISIT))
    masks = {"pairs": social, "loops": social & (first == second), "ratings": rated}
    stats.counts.update({name: int(np.count_nonzero(mask)) for name, mask in masks.items()})
    return batch


def log_edges(edges: int, stats: ReadStats) -> None:
    """Say what did not become an edge, from the results of `count_links`."""
    # METIS lists every edge from both of its ends, and that is no repeat.
    listed, read = 2 * edges if stats.format == "metis" else edges, stats.counts
    counts = [
        (read["pairs"] - read["loops"] - listed, "repeated, reversed or withdrawn links", ""),
        (read["loops"], "loops", ""),
        (read["ratings"], "ratings and visits", "rating or visit"),
        *((count, rule, "") for rule, count in stats.removed.items()),
    ]
    if others := ", ".join(counted(*entry) for entry in counts if entry[0] > 0):
        _log.info(f"Read {counted(edges, 'edges')}, not counting {others}.")
    if not edges:
        _log.warning("warning: the input has no links between users")


def _checked_batches(
    source: Any, vocabulary: Vocabulary, options: SourceOptions, stats: ReadStats
) -> Iterator[Batch]:
    def read() -> Iterator[Batch]:
        name, chunks = read_chunks(source, options.read, stats)
        admitted = Admission(vocabulary, Settings(), ()).admit(name, chunks, drops := Drops())
        batches = gather_batches(admitted, vocabulary, name, _BATCH_EVENTS)
        for batch in batches:
            if not options.allows(vocabulary.users.names):
                deadline = time.monotonic() + _COUNTING_SECONDS
                whole = all(time.monotonic() < deadline for _ in batches)
                raise options.too_little(vocabulary.users.names, whole)
            yield batch
        notes.extend(drops.notes(name))

    count, notes = 0, list[str]()
    for batch in strict(read_ahead(read())):
        options.progress("Reading edges", count := count + batch.accepted, None)
        yield count_links(stats, batch)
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
def _open_store(folder: Path, options: SourceOptions) -> Iterator[GraphSource]:
    with contextlib.closing(Store(folder, create=False)) as store, View(store) as view:
        source = GraphSource.of_store(view, options).restricted(view.live_users())
        if not options.allows(source.names):
            raise options.too_little(source.names)
        yield source
