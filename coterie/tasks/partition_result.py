"""The result of partitioning a graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coterie.distributed.usage import Usage
from coterie.partition.kway.metrics import Score
from coterie.stream.events.strings import pack_strings
from coterie.stream.graph.node_result import NodeResult
from coterie.stream.readers.node_values import NodeValues, keyed_values, read_values
from coterie.tasks.partition_inputs import id_order


class Move(NamedTuple):
    id: str
    old: int
    new: int


@dataclass(frozen=True)
class Partitioning(NodeResult):
    """`ids[i]` is in part `parts[i]`. Ids are in order of first appearance."""

    parts: np.ndarray
    score: Score | None  # None if it was not asked for
    earlier: np.ndarray | None = None  # each node's part in `start`, or -1
    usage: Usage | None = None  # of a Dask cluster
    roomiest: int = 0  # the part that is furthest below its limit

    @property
    def cut(self) -> float | None:
        """The share of edge weight that joins two parts."""
        return None if self.score is None else self.score.cut

    @cached_property
    def moved(self) -> np.ndarray:
        """The indices of the nodes that were in another part in `start`."""
        earlier = self.parts if self.earlier is None else self.earlier
        return np.flatnonzero((earlier >= 0) & (earlier != self.parts))

    @property
    def moves(self) -> list[Move]:
        if self.earlier is None:
            return []
        old, new = self.earlier[self.moved].tolist(), self.parts[self.moved].tolist()
        return list(map(Move, self.names.take(self.moved).tolist(), old, new))

    def in_id_order(self) -> np.ndarray:
        """The parts as METIS gives them, for ids that run from 0 or from 1 with no gaps."""
        return self.parts[id_order(self.names)]


def read_parts(parts: Any, encoding: str | None) -> NodeValues:
    if not isinstance(parts, Partitioning):
        return read_values(parts, "the assignment", encoding)
    labels = pack_strings(map(str, range(parts.parts.max() + 1)))
    return keyed_values("the result", parts.names, labels, parts.parts)
