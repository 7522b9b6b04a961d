"""The spanning tree as it is read: with S and E at every node, and condensed to a set size."""

from typing import NamedTuple

import numpy as np

from coterie.partition.cst.forest import Forest, preorder, sum_subtrees
from coterie.stream.runtime.jit import hot


class Tree(NamedTuple):
    """A forest whose nodes are in preorder."""

    above: np.ndarray  # int32: the parent, or -1
    weight: np.ndarray  # float64: of the node alone
    size: np.ndarray  # float64: S, the weight of its subtree
    crossing: np.ndarray  # float64: E, the weight of the links that leave its subtree

    def costs(self) -> np.ndarray:
        """E / S: what cutting off each subtree costs for the weight that it moves."""
        costs = np.full(len(self.size), np.inf)
        return np.divide(self.crossing, self.size, out=costs, where=self.size > 0)


def weigh(forest: Forest, users: np.ndarray, sizes: np.ndarray) -> tuple[Tree, np.ndarray]:
    """The tree in which these users have these weights, and their nodes in it.

    Any other user has been forgotten, and weighs nothing while still holding the tree together.
    """
    place, above = preorder(forest.parent)
    nodes, weight, crossing = place[users], np.zeros(len(place)), np.empty(len(place))
    weight[nodes] = sizes
    # Sums that should cancel can round to either side of zero, or overflow and leave NaN.
    crossing[place] = np.fmax(forest.crossing, 0)
    crossing[above < 0] = 0
    return _summed(above, weight, crossing), nodes


def _summed(above: np.ndarray, weight: np.ndarray, crossing: np.ndarray) -> Tree:
    size = weight.copy()
    sum_subtrees(above, size)
    return Tree(above, weight, size, crossing)


def condense(tree: Tree, most_nodes: int, largest_item: float) -> tuple[Tree, np.ndarray]:
    """A tree of at most `most_nodes`, from 2 up, and the node of it that each node is folded into.

    A node folds into its parent, and a whole tree into the one before it, so S and E stay exact.
    Half of the nodes that are spared top the most loosely bound subtrees of at most `largest_item`.
    The others are spaced by weight, so that a stretch of tightly bound ones can still be divided.
    """
    count, half = len(tree.above), most_nodes // 2
    if count <= most_nodes:
        return tree, np.arange(count, dtype=np.int32)
    costs = np.where(tree.size <= largest_item, tree.costs(), np.inf)
    spared = np.zeros(count, np.bool_)
    spared[np.argsort(costs, kind="stable")[: half - 1]] = True
    spared[0] = True
    hosts, roots = tree.above.copy(), np.flatnonzero(tree.above < 0)
    hosts[roots[1:]] = roots[:-1]
    groups = np.empty(count, np.int32)
    _fold(hosts, tree.weight.copy(), tree.weight.sum() / half, spared, groups)
    above = tree.above[spared]
    above[above >= 0] = groups[above[above >= 0]]
    return _summed(above, np.bincount(groups, tree.weight), tree.crossing[spared]), groups


@hot
def _fold(
    hosts: np.ndarray, weight: np.ndarray, grain: float, spared: np.ndarray, groups: np.ndarray
) -> None:
    """Fold each node that is not spared into its host, unless it has gathered a grain's weight."""
    for node in range(len(hosts) - 1, 0, -1):
        spared[node] |= weight[node] >= grain
        if not spared[node]:
            weight[hosts[node]] += weight[node]
    count = 0
    for node in range(len(hosts)):
        groups[node] = count if spared[node] else groups[hosts[node]]
        count += spared[node]
