"""The partitioners that others are measured against: hashing, LDG and Fennel."""

from typing import NamedTuple

import numpy as np

from coterie.partition.kway.bin_packing import complete
from coterie.partition.kway.connectivity import Tallies, Tally, add_edges
from coterie.partition.problem import Problem
from coterie.stream.events.strings import StringArray
from coterie.stream.graph.csr import Graph, total_weight
from coterie.stream.runtime.jit import hot, inline
from coterie.stream.runtime.random import draw
from coterie.stream.runtime.tournament import first_with, greatest, new_tournament, set_value

PASSES = {"fast": 1, "default": 5, "strong": 20}


class _Parts(NamedTuple):
    limits: np.ndarray
    loads: np.ndarray  # of the nodes placed in this pass
    emptiness: np.ndarray  # a tournament of 1 - load / limit


def hash_ids(problem: Problem) -> np.ndarray:
    """Each id draws a part by the targets' odds. Late arrivals at a full part go elsewhere."""
    draws = np.empty(len(problem.sizes))
    _hash_texts(problem.names, problem.seed, draws)
    bounds = np.cumsum(problem.targets)
    parts = np.searchsorted(bounds[:-1], draws * bounds[-1], side="right")
    return complete(problem, problem.limits, parts.astype(np.int32), np.arange(len(parts)))


@hot
def _hash_texts(names: StringArray, seed: int, draws: np.ndarray) -> None:
    for index in range(len(draws)):
        state = draw(seed, 0)
        for at in range(names.offsets[index], names.offsets[index + 1]):
            state = draw(state, names.text[at])
        draws[index] = state / 2**31


def ldg(problem: Problem) -> np.ndarray:
    """Linear deterministic greedy: a node goes where ties * (1 - load / limit) is greatest."""
    return _restream(problem, 0.0)


def fennel(problem: Problem) -> np.ndarray:
    """A node goes where ties - size * 1.5 * alpha * sqrt(load) is greatest.

    alpha = m * sqrt(k) / n ** 1.5, for total edge weight m and node weight n. Loads are scaled as
    if every part had the mean limit.
    """
    alpha = total_weight(problem.graph) / 2 / problem.sizes.sum() ** 1.5
    return _restream(problem, 1.5 * alpha * np.sqrt(problem.limits.sum()))


def _restream(problem: Problem, penalty: float) -> np.ndarray:
    """Each pass fills empty parts, and sees the nodes still to come where the last one put them."""
    k, passes = len(problem.limits), PASSES[problem.preset]
    labels, tally = np.full(len(problem.sizes), k, np.int32), Tallies(k + 1).own  # k is unplaced
    for done in range(passes):
        parts = _Parts(problem.limits, np.zeros(k), new_tournament(np.ones(k)))
        _stream(problem.graph, parts, tally, penalty, labels)
        problem.progress("Streaming nodes", done + 1, passes)
    return labels


@hot
def _stream(graph: Graph, parts: _Parts, tally: Tally, penalty: float, labels: np.ndarray) -> None:
    """Scores the neighbours' parts and the emptiest one, which no other part can beat."""
    for node in range(len(labels)):
        size, best = graph.sizes[node], first_with(parts.emptiness, greatest(parts.emptiness))
        count = add_edges(graph, node, labels, tally, 0)
        best_score = _score(parts, best, tally.sums[best], size * penalty)
        for at in range(count):
            part = tally.seen[at]
            if part < len(parts.limits) and parts.loads[part] + size <= parts.limits[part]:
                score = _score(parts, part, tally.sums[part], size * penalty)
                if score > best_score:
                    best, best_score = part, score
            tally.sums[part] = 0
        labels[node] = best
        parts.loads[best] += size
        set_value(parts.emptiness, best, 1 - parts.loads[best] / parts.limits[best])


@inline
def _score(parts: _Parts, part: int, ties: float, penalty: float) -> float:
    """Fennel's score, or with no penalty LDG's."""
    fill = parts.loads[part] / parts.limits[part]
    return ties - penalty * np.sqrt(fill) if penalty else ties * (1 - fill)
