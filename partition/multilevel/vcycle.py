"""One multilevel cycle: coarsen, cut the coarsest graph, and refine on the way back."""

from dataclasses import dataclass

import numpy as np

from coterie.partition.kway.moves import NO_ANCHORS, Anchors
from coterie.partition.kway.refinement import Effort, Quality, refine
from coterie.partition.multilevel.coarsening import contract, find_clusters
from coterie.partition.multilevel.initial import bisect_recursively, heaviest_edges
from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.scratch import Scratch

NO_PARTS = np.empty(0, np.int32)
_LEAST_SHRINK = 0.92  # a level that keeps more of the nodes than this is not worth making
_FIRST_CUT_ENTRIES = 1 << 18


@dataclass(frozen=True)
class Plan:
    effort: Effort
    growth: float = np.inf  # a cluster weighs at most this many nodes of its level,
    fineness: float = 16  # and at most the lightest part's limit over this
    label_rounds: int = 3
    coarsest: int = 40  # nodes a part
    starts: int = 2  # first cuts to choose from
    bisection_tries: int = 6


@dataclass(frozen=True)
class Cycle:
    plan: Plan
    limits: np.ndarray
    scratch: Scratch
    seed: int

    def run(
        self,
        graph: Graph,
        parts: np.ndarray = NO_PARTS,
        groups: np.ndarray = NO_PARTS,
        anchors: Anchors = NO_ANCHORS,
        level: int = 0,
    ) -> tuple[Quality, np.ndarray]:
        """Cut a graph afresh, or improve on `parts`.

        No cluster crosses `groups`, whose nodes must share their part and their anchor's home.
        """
        plan, count = self.plan, len(graph.sizes)
        clusters, loose = count, _loosened(self.limits, graph.sizes)
        if count > (2 if len(parts) else plan.coarsest) * len(self.limits):
            cap = min(self.limits.min() / plan.fineness, plan.growth * graph.sizes.mean())
            seed = self.seed + 101 * level
            labels, clusters = find_clusters(graph, cap, groups, plan.label_rounds, seed)
        if clusters < _LEAST_SHRINK * count:
            parts, groups, homes = (
                _lift(x, labels, clusters) for x in (parts, groups, anchors.homes)
            )
            pulls = np.bincount(labels, anchors.pulls) if len(homes) else anchors.pulls
            coarse = contract(graph, labels, clusters, self.scratch)
            lifted = Anchors(homes, pulls.astype(np.float32))
            parts = self.run(coarse, parts, groups, lifted, level + 1)[1][labels]
            del coarse, labels
        else:
            parts = parts.copy() if len(parts) else self._first_cut(graph, loose)
        if level:
            return refine(graph, parts, loose, plan.effort, anchors), parts
        if (loose > self.limits).any():
            refine(graph, parts, loose, plan.effort, anchors)
        return refine(graph, parts, self.limits, plan.effort, anchors, chains=True), parts

    def _first_cut(self, graph: Graph, limits: np.ndarray) -> np.ndarray:
        light = heaviest_edges(graph, max(_FIRST_CUT_ENTRIES, 8 * len(graph.sizes)))
        # With few parts, one unlucky bisection decides the whole cut, and another try costs little.
        tries = self.plan.bisection_tries * int(np.clip(12 // len(limits), 1, 4))

        def attempt(number: int) -> tuple[Quality, int, np.ndarray]:
            seed = self.seed * 1009 + number * 31
            parts = bisect_recursively(light, limits, tries, seed)
            return refine(light, parts, limits, Effort((0.5,), 4)), number, parts

        return min(map(attempt, range(self.plan.starts)))[2]


def _loosened(limits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Limits that leave each part room for half a mean node, unless all nodes weigh the same.

    With less, unequal nodes seldom fit anywhere, and refinement spends the cut on the balance.
    """
    weighty = sizes[sizes > 0]
    if weighty.min() == weighty.max():
        return limits
    return np.maximum(limits, limits / limits.sum() * weighty.sum() + weighty.mean() / 2)


def _lift(values: np.ndarray, labels: np.ndarray, clusters: int) -> np.ndarray:
    """For each cluster, the value that all of its nodes share."""
    lifted = np.empty(clusters if len(values) else 0, np.int32)
    if len(values):
        lifted[labels] = values
    return lifted
