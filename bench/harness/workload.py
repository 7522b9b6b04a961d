"""The generated inputs that speed cases share, and the ways in which a case is timed."""

import csv
import math
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.core.event import install_recorder
from scipy import sparse

from coterie.api.store import Coterie
from coterie.bench.harness.process import Cost
from coterie.stream.generators.chung_lu import Communities
from coterie.stream.generators.town import Town

Argument = TypeVar("Argument")
Made = TypeVar("Made")


class Size(NamedTuple):
    nodes: int
    edges: int
    people: int
    runs: int  # the best counts
    budget: float = math.inf  # no further run starts once so many seconds have been timed


SIZES = {
    "small": Size(nodes=50_000, edges=700_000, people=5_000, runs=3, budget=1),
    "large": Size(nodes=1_000_000, edges=14_000_000, people=100_000, runs=3, budget=2),
}


class TownData(NamedTuple):
    """A town's ids, and its friendships as a matrix whose row r is the user `users[r]`."""

    users: list[str]
    items: list[str]
    friends: sparse.csr_array


class Workload:
    """Inputs of one size, each made in `folder` when a case first asks for it."""

    def __init__(self, size: Size, folder: Path) -> None:
        self.size, self.folder = size, folder
        self.opened = ExitStack()  # what cases share, for the workload's owner to close
        self._shared: dict[Callable[[Workload], Any], Any] = {}

    def shared(self, make: Callable[["Workload"], Made]) -> Made:
        """What `make` gave when the first case asked for it."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    @cached_property
    def tenth(self) -> "Workload":
        """Smaller inputs, for features that would take minutes on these."""
        nodes, edges, people = (max(count // 10, min(count, 1000)) for count in self.size[:3])
        size = self.size._replace(nodes=nodes, edges=edges, people=people)
        smaller = Workload(size, self.new_path().parent)
        self.opened.enter_context(smaller.opened)
        return smaller

    @cached_property
    def graph_store(self) -> Path:
        """The graph, not refreshed. Cases must leave it as it is."""
        return self._ingested(self.graph_file)

    @cached_property
    def graph_file(self) -> Path:
        return self._write("graph.tsv", Communities(self.size.nodes, self.size.edges).lines())

    @cached_property
    def town_file(self) -> Path:
        return self._write("town.tsv", Town(self.size.people).lines())

    @cached_property
    def town_store(self) -> Path:
        """A refreshed store, which cases must leave as it is."""
        return self.new_town_store(refresh=True)

    @cached_property
    def town_data(self) -> TownData:
        users: dict[str, int] = {}
        items: dict[str, int] = {}
        friends = []
        with self.town_file.open(newline="") as lines:
            for kind, first, *rest in csv.reader(lines, delimiter="\t"):
                if kind == "user":
                    users[first] = len(users)
                elif kind == "item":
                    items[first] = len(items)
                elif kind == "friend":
                    friends += [(users[first], users[rest[0]]), (users[rest[0]], users[first])]
        links = np.ones(len(friends), np.float32), np.transpose(friends)
        return TownData(list(users), list(items), sparse.csr_array(links, (len(users),) * 2))

    def new_path(self) -> Path:
        """A path that nothing has used yet."""
        return Path(tempfile.mkdtemp(dir=self.folder), "new")

    def temporary_path(self) -> Path:
        """A free path that lasts until the next call, so that large stores do not pile up."""
        shutil.rmtree(folder := self.folder / "passing", ignore_errors=True)
        folder.mkdir()
        return folder / "new"

    def new_town_store(self, *, refresh: bool) -> Path:
        return self._ingested(self.town_file, refresh)

    def copy_of_town(self) -> Path:
        return shutil.copytree(self.town_store, self.temporary_path())

    def best(self, attempt: Callable[[], Cost]) -> Cost:
        """A first run that compiles kernels is not counted."""
        with install_recorder("numba:compile") as compiling:
            first = attempt()
        costs = [attempt() if first.compiled or compiling.buffer else first]
        while len(costs) < self.size.runs and sum(x.seconds for x in costs) < self.size.budget:
            costs.append(attempt())
        return min(costs, key=lambda cost: cost.seconds)

    def _ingested(self, file: Path, refresh: bool = False) -> Path:
        with Coterie.open(path := self.new_path()) as store:
            store.ingest(file, refresh=refresh)
        return path

    def _write(self, name: str, blocks: Iterable[bytes]) -> Path:
        with (self.folder / name).open("wb") as file:
            file.writelines(blocks)
        return self.folder / name


def time_once(work: Callable[..., object], *arguments: object) -> Cost:
    started = time.perf_counter()
    work(*arguments)
    return Cost(time.perf_counter() - started)


def time_each(work: Callable[[Argument], object], arguments: Iterable[Argument]) -> Cost:
    """The median of many short calls, which the few that compile kernels do not move."""
    return Cost(statistics.median(time_once(work, argument).seconds for argument in arguments))
