"""The graph in which related nodes are sought: one that was read whole, or a store's links."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from coterie.recommend.related.transitions import (
    NO_NODES,
    Transitions,
    all_transitions,
    stored_transitions,
)
from coterie.stream.events.interner import Interner
from coterie.stream.events.strings import StringArray
from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.memory import buffer_bytes
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.schema import BLOCKS, DEGREE, FORGOTTEN, TIES, USERS
from coterie.stream.store.view import View

Params = TypeVar("Params")  # its module names `Network`, and so cannot be imported here


class Network:
    """Node i is `names.at(i)`. One thread asks it; on a store, for one set of seeds."""

    closed: np.ndarray = NO_NODES  # rising: those blocked with a seed, through whom no walk goes
    _learned: tuple[object, object, np.ndarray] | None = None

    def __init__(self, names: StringArray, graph: Graph) -> None:
        self.names, self._graph = names, graph

    def graph(self) -> Graph:
        """Every edge with its weight. Those of a log of sessions are directed."""
        return self._graph

    @cached_property
    def all_transitions(self) -> Transitions:
        """For walking everywhere, on any number of threads."""
        return all_transitions(self.graph(), Scratch(buffer_bytes(None)), self.closed)

    def local_transitions(self) -> Transitions:
        """For walking near the seeds."""
        return self.all_transitions

    def learned(
        self, learn: Callable[["Network", Params], np.ndarray], params: Params
    ) -> np.ndarray:
        """`learn(self, params)`, not repeated for further seeds with the same parameters."""
        if not (self._learned and self._learned[0] is learn and self._learned[1] is params):
            self._learned = learn, params, learn(self, params)
        return self._learned[2]

    def find_all(self, names: StringArray) -> np.ndarray:
        """The node of each name, or -1."""
        return self._interner.find_all(names)

    def heed_blocks(self, seeds: np.ndarray) -> None:
        """Close the nodes that are blocked with a seed. Only a store has any."""

    def gone(self, nodes: np.ndarray) -> np.ndarray:
        """Whether each has been forgotten."""
        return np.zeros(len(nodes), np.bool_)

    @cached_property
    def _interner(self) -> Interner:
        interner = Interner()
        interner.extend(self.names)
        return interner


class StoredNetwork(Network):
    """Nodes are a store's users by their own numbers. The forgotten have no edges."""

    def __init__(self, view: View) -> None:
        self.names, self._view = view.names(USERS), view

    def graph(self) -> Graph:
        from coterie.stream.graph.from_store import link_graph

        everyone = np.arange(self.names.size, dtype=np.int32)
        return link_graph(self._view, everyone, Scratch(buffer_bytes(None)))

    def local_transitions(self) -> Transitions:
        ties, degrees = self._view.table(TIES).cursor(), self._view.array(DEGREE, USERS)
        return stored_transitions(ties, degrees, self.closed)

    def find_all(self, names: StringArray) -> np.ndarray:
        return self._view.find_all(USERS, names)

    def heed_blocks(self, seeds: np.ndarray) -> None:
        self.closed = np.setdiff1d(self._view.table(BLOCKS).rows(seeds).columns, seeds)

    def gone(self, nodes: np.ndarray) -> np.ndarray:
        return self._view.array(FORGOTTEN, USERS)[nodes]
