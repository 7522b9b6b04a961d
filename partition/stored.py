"""A store's links as a graph that partitioning kernels can read."""

import numpy as np

from coterie.partition.assembly import Slice, assemble
from coterie.partition.graph import Graph, weight_scale
from coterie.stream.jit import kernel
from coterie.stream.pages import Rows
from coterie.stream.schema import TIES, USERS, link_weight
from coterie.stream.scratch import Scratch
from coterie.stream.view import View


def link_scale(view: View) -> float:
    return weight_scale(view.facts.get("heaviest link", 1.0))


def link_graph(view: View, users: np.ndarray, scratch: Scratch) -> Graph:
    """Node i is `users[i]`, and weights are multiplied by `link_scale`. Takes one pass."""
    nodes = np.full(view.count(USERS), -1, np.int32)
    nodes[users] = np.arange(len(users))
    scale = link_scale(view)

    def make(ties: Rows) -> Slice:
        return Slice(*_link_rows(ties, nodes, scale))

    return assemble(lambda keep: view.table(TIES).map(lambda x: keep(make(x))), len(users), scratch)


@kernel
def _link_rows(
    ties: Rows, nodes: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, degrees = np.empty(len(ties.ids), np.int32), np.empty(len(ties.ids), np.int32)
    neighbors, weights = (
        np.empty(len(ties.columns), np.uint32),
        np.empty(len(ties.columns), np.float32),
    )
    count = end = 0
    weighted = False
    for index, user in enumerate(ties.ids):
        start = end
        for entry in range(ties.offsets[index], ties.offsets[index + 1] * (nodes[user] >= 0)):
            weight, node = link_weight(ties.values, entry), nodes[ties.columns[entry]]
            if weight > 0 and node >= 0:
                neighbors[end], weights[end] = node, max(weight * scale, 1e-30)
                weighted |= weight * scale != 1
                end += 1
        rows[count], degrees[count] = nodes[user], end - start
        count += end > start
    return rows[:count], degrees[:count], neighbors[:end], weights[: end * weighted]
