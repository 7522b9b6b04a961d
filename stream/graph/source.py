"""A graph with the ids of its nodes, from a store, a file, a pipe or an object."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from coterie.stream.errors import CoterieError
from coterie.stream.events.interner import Interner
from coterie.stream.events.strings import StringArray
from coterie.stream.graph.csr import Graph, entry_count
from coterie.stream.graph.from_store import link_graph, link_scale
from coterie.stream.parse.options import ReadOptions
from coterie.stream.runtime.memory import buffer_bytes, needed_bytes, parse_size, show_size
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.schema import BLOCKS, FORGOTTEN, TRUST_GIVEN, TRUST_TAKEN, USERS
from coterie.stream.store.view import View

Derived = TypeVar("Derived")


@dataclass(frozen=True)
class SourceOptions:
    read: ReadOptions = field(default_factory=ReadOptions)
    memory: int | str | None = None
    progress: Progress = quietly
    k: int = 1  # parts, which take memory too
    needs_store: bool = False  # ingest into a temporary store what is not in one

    @cached_property
    def budget(self) -> int | None:
        return None if self.memory is None else parse_size(self.memory)

    def needs(self, names: StringArray) -> int:
        return needed_bytes(names.size, len(names.text), self.k)

    def allows(self, names: StringArray) -> bool:
        return self.budget is None or self.needs(names) <= self.budget

    def too_little(self, names: StringArray, whole: bool = True) -> CoterieError:
        nodes = f"{names.size:,} nodes" if whole else f"the first {names.size:,} nodes alone"
        return CoterieError(
            f"{show_size(self.budget or 0)} of memory is too little: "
            f"{nodes} need --memory {show_size(self.needs(names))}"
        )


DEFAULT_OPTIONS = SourceOptions()


@dataclass(eq=False)
class GraphSource:
    """Node i is `names.at(i)`. Edges are undirected, unless they are a log's moves.

    They are read when first used. One thread at a time may use it.
    """

    names: StringArray
    edges: View | Callable[[], Graph]  # a store's links, or what builds the graph
    options: SourceOptions = DEFAULT_OPTIONS
    scratch: Scratch = field(default_factory=lambda: Scratch(buffer_bytes(None)))
    built_scale: float = 1.0
    node_weights: np.ndarray | None = None  # if the file has them
    subset: np.ndarray | None = None  # of a store's users
    # Rising: the nodes through which no walk may go.
    blocked: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    _derived: dict[tuple[object, ...], Any] = field(default_factory=dict, init=False)

    @classmethod
    def of_store(cls, view: View, options: SourceOptions = DEFAULT_OPTIONS) -> "GraphSource":
        """Users by their own numbers, which takes no time. The forgotten have no edges."""
        return cls(view.names(USERS), view, options, Scratch(buffer_bytes(options.budget)))

    def restricted(self, nodes: np.ndarray) -> "GraphSource":
        """Of a store: these rising nodes, numbered anew, and the links among them."""
        names = self.names if len(nodes) == self.names.size else self.names.take(nodes)
        return replace(self, names=names, subset=self.users[nodes])

    @property
    def view(self) -> View | None:
        return self.edges if isinstance(self.edges, View) else None

    @property
    def users(self) -> np.ndarray:
        """In a store, the user that each node is."""
        if self.subset is not None:
            return self.subset
        return np.arange(self.names.size if self.view else 0, dtype=np.int32)

    @property
    def scale(self) -> float:
        """What multiplies the weights, so that float32 can hold their sums."""
        return self.built_scale if self.view is None else link_scale(self.view)

    def load(self) -> Graph:
        """The graph, which is not kept. One that is sorted from edges can be loaded only once."""
        if isinstance(self.edges, View):
            return link_graph(self.edges, self.users, self.scratch)
        return self.edges()

    @cached_property
    def graph(self) -> Graph:
        """In place of `load`, for many uses. A store's lies in a mapped file."""
        return self.load() if self.view is None else self._mapped(None)

    @cached_property
    def followers(self) -> Graph:
        """Each row holds a node's friends, and those who trust it."""
        return self._mapped(TRUST_GIVEN)

    @cached_property
    def followees(self) -> Graph:
        """Each row holds a node's friends, and those whom it trusts."""
        return self._mapped(TRUST_TAKEN)

    @property
    def edge_count(self) -> int:
        return entry_count(self.graph) // 2

    def find_all(self, names: StringArray) -> np.ndarray:
        """The node of each name, or -1."""
        if self.view is not None and self.subset is None:
            return self.view.find_all(USERS, names)
        return self._interner.find_all(names)

    def forgotten(self, nodes: np.ndarray) -> np.ndarray:
        """A mask over these nodes, of a source that is not `restricted`."""
        if self.view is None:
            return np.zeros(len(nodes), np.bool_)
        return self.view.array(FORGOTTEN, USERS)[nodes]

    def block_for(self, seeds: np.ndarray) -> None:
        """Set `blocked`, in a source that is not `restricted`. A store's then serves one query."""
        if self.view is not None:
            self.blocked = np.setdiff1d(self.view.table(BLOCKS).rows(seeds).columns, seeds)

    def derived(self, build: Callable[..., Derived], *arguments: object) -> Derived:
        """`build(self, *arguments)`, computed once for these very objects."""
        if (key := (build, *map(id, arguments))) not in self._derived:
            self._derived[key] = build(self, *arguments), arguments  # so that no id is reused
        return self._derived[key][0]

    def _mapped(self, without: int | None) -> Graph:
        if self.view is None:
            return self.graph
        return link_graph(self.view, self.users, Scratch(0), without)

    @cached_property
    def _interner(self) -> Interner:
        interner = Interner()
        interner.extend(self.names)
        return interner
