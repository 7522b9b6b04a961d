"""The graph under analysis, whole or one partition of it, and the memory that it may take."""

import contextlib
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from coterie.inputs.checks import check_count, check_seed
from coterie.inputs.graph import OpenGraph, Opening, open_graph
from coterie.partition.online.membership import CLUSTER
from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.events.strings import StringArray
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.from_store import link_graph
from coterie.stream.readers.read import ReadOptions
from coterie.stream.runtime.memory import needed_bytes, parse_size, show_size
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.schema import TRUST_GIVEN, TRUST_TAKEN, USERS

_log = logging.getLogger("coterie")


@dataclass
class Subject:
    """Node i is `names.at(i)`. Each graph is made when first used, and lies in a map if large."""

    opened: OpenGraph
    names: StringArray
    users: np.ndarray  # in a store, the user that each node is
    budget: int | None
    seed: int
    encoding: str | None
    progress: Progress

    @cached_property
    def links(self) -> Graph:
        return self.opened.load() if self.opened.view is None else self._stored(None)

    @cached_property
    def followers(self) -> Graph:
        """Each row holds a node's friends, and those who trust it."""
        return self.links if self.opened.view is None else self._stored(TRUST_GIVEN)

    @cached_property
    def leaders(self) -> Graph:
        """Each row holds a node's friends, and those whom it trusts."""
        return self.links if self.opened.view is None else self._stored(TRUST_TAKEN)

    def _stored(self, without: int | None) -> Graph:
        assert self.opened.view is not None
        return link_graph(self.opened.view, self.users, Scratch(0), without)

    @property
    def edges(self) -> int:
        return entry_count(self.links) // 2

    def reserve(self, work: str, size: int, alternative: str) -> None:
        """Say what `work` needs, with `size` bytes beyond the node arrays, or refuse it."""
        needed = needed_bytes(self.names.size, len(self.names.text), 1) + size
        limit, source = self.budget, "--memory allows"
        if limit is None:
            limit, source = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "there is"
        message = f"{work} needs about {show_size(needed)} of memory"
        if needed > limit:
            raise CoterieError(f"{message}, but {source} only {show_size(limit)}; {alternative}")
        _log.info(f"{message}.")


def refuse_seed(work: str, options: dict[str, Any]) -> None:
    if options.get("seed"):
        raise UsageError(f"{work} draws nothing at random; leave the seed out")


@contextlib.contextmanager
def open_subject(
    source: Any,
    *,
    partition: int | None = None,
    memory: int | str | None = None,
    seed: int = 0,
    kind: str | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    format: str | None = None,
    progress: Progress = quietly,
) -> Iterator[Subject]:
    """`partition` keeps only that partition of a store, and the links within it."""
    check_seed(seed)
    in_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
    if partition is not None:
        check_count("the partition", partition, 0)
    budget = None if memory is None else parse_size(memory)
    opening = Opening(ReadOptions(kind, columns, encoding, format), budget, progress=progress)
    with open_graph(source, opening) as opened:
        names, users = opened.names, opened.users
        if partition is not None:
            if opened.view is None or not in_folder:
                raise UsageError("only a store has partitions; give its folder as the input")
            members = np.flatnonzero(opened.view.array(CLUSTER, USERS)[users] == partition)
            if not len(members):
                raise InputError(
                    f"the store has no partition {partition}; "
                    "`coterie recommend STORE USER --json` gives a user's partition"
                )
            names, users = names.take(members), users[members]
        if not names.size:
            raise InputError("the input has no nodes; give links between users, or see --kind")
        yield Subject(opened, names, users, budget, seed, encoding, progress)
