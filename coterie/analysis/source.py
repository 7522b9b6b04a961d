"""Opening the graph to analyse, whole or one partition of it, and the memory that it may take."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from coterie.inputs.checks import check_count, is_store
from coterie.inputs.graph import open_graph
from coterie.options import Reading
from coterie.partition.online.membership import CLUSTER
from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.graph.source import GraphSource, SourceOptions
from coterie.stream.parse.options import ReadOptions
from coterie.stream.runtime.memory import show_size
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.store.schema import USERS

MATRIX_BYTES = 128  # the peak of RssAnon for each edge in SciPy, rounded up
_log = logging.getLogger("coterie")


@contextlib.contextmanager
def open_for_analysis(
    source: Any,
    *,
    partition: int | None = None,
    memory: int | str | None = None,
    progress: Progress = quietly,
    **reading: Unpack[Reading],
) -> Iterator[GraphSource]:
    """A store's folder, or anything that `Coterie.ingest` reads. Each analysis takes these options.

    `partition` keeps only that partition of a store, and the links within it.
    """
    check_count("the partition", partition, 0)
    options = SourceOptions(ReadOptions(**reading), memory, progress)
    with open_graph(source, options) as opened:
        if partition is not None:
            if not is_store(source):
                raise UsageError("only a store has partitions; give its folder as the input")
            if not len(members := np.flatnonzero(live_partitions(opened) == partition)):
                raise InputError(
                    f"the store has no partition {partition}; "
                    "`coterie recommend STORE USER --json` gives a user's partition"
                )
            opened = opened.restricted(members)
        if not opened.names.size:
            raise InputError("the input has no nodes; give links between users, or see --kind")
        yield opened


def live_partitions(source: GraphSource) -> np.ndarray:
    """Each node's, in a store."""
    assert source.view is not None
    return source.view.array(CLUSTER, USERS)[source.users]


def reserve(source: GraphSource, work: str, size: int, alternative: str) -> None:
    """Say what `work` needs, with `size` bytes beyond the node arrays, or refuse it."""
    needed = source.options.needs(source.names) + size
    limit, whose = source.options.budget, "--memory allows"
    if limit is None:
        limit, whose = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "there is"
    message = f"{work} needs about {show_size(needed)} of memory"
    if needed > limit:
        raise CoterieError(f"{message}, but {whose} only {show_size(limit)}; {alternative}")
    _log.info(f"{message}.")


def refuse_seed(work: str, seed: int) -> None:
    if seed:
        raise UsageError(f"{work} draws nothing at random; leave the seed out")
