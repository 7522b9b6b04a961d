"""How far influence spreads from some seeds, and choosing seeds by reverse sampling.

A sample is the set of nodes that would have reached one random node. Seeds spread to as large a
share of the graph as the share of samples that they meet (Borgs et al.), so the choice is a cover.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from coterie.analysis.pagerank import column_sums
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.random import draw
from coterie.stream.runtime.threads import in_order

SAMPLE_BYTES = 24  # for each member of a sample, with its copies while they are indexed
MOST_MEMBERS = 1 << 24
_ENOUGH_MET = 200_000  # samples that the seeds meet; the noise in their spread is then about 0.2%
_BATCH_MEMBERS, _BATCH_RUNS = 1 << 17, 64
_SAMPLING, _SIMULATING = range(2)


class Diffusion(NamedTuple):
    """An edge influences a node with the edge's weight times the node's `susceptibility`."""

    followers: Graph  # each row holds those whom the node influences
    followees: Graph  # each row holds those who influence the node
    susceptibility: np.ndarray
    threshold: bool  # the linear threshold model, or else the independent cascade


def model_of(
    followers: Graph,
    followees: Graph,
    scale: float,
    threshold: bool,
    probability: float | str | None,
) -> tuple[Diffusion, str]:
    """The model, and where its probabilities came from. Weights were multiplied by `scale`.

    The caller chooses the rule, since any guess from the weights would switch on some one edge.
    """
    uniform = probability not in (None, "weights")
    if uniform:
        followers, followees = _unweighted(followers), _unweighted(followees)
    susceptibility = shares = 1 / np.maximum(column_sums(followers), 1e-300)
    rule = "shares"
    if uniform:
        susceptibility, rule = np.full_like(shares, probability), "uniform"
    elif probability == "weights":
        susceptibility, rule = np.full_like(shares, 1 / scale), "weights"
    if threshold:
        susceptibility = np.minimum(susceptibility, shares)
    return Diffusion(followers, followees, susceptibility, threshold), rule


def simulate(
    model: Diffusion, seeds: np.ndarray, runs: int, seed: int, progress: Progress
) -> tuple[float, float]:
    """The mean number reached, seeds included, and its standard error. Seeds are distinct."""
    stream, sizes = _stream(seed, _SIMULATING), []
    spans = [(at, min(at + _BATCH_RUNS, runs)) for at in range(0, runs, _BATCH_RUNS)]
    for batch in in_order(partial(_simulate, model, seeds.astype(np.int32), stream), spans):
        sizes.append(batch)
        progress("Simulating", min(len(sizes) * _BATCH_RUNS, runs), runs)
    reached = np.concatenate(sizes)
    return float(reached.mean()), float(reached.std(ddof=1) / math.sqrt(runs))


def choose_seeds(model: Diffusion, k: int, seed: int, progress: Progress) -> np.ndarray:
    """Greedily, best first. Samples are added until the seeds meet enough, or there is no room."""
    sample = partial(_sample, model, _bounds(model), _stream(seed, _SAMPLING))
    wanted = 4
    batches: list[tuple[np.ndarray, np.ndarray]] = []
    while True:
        batches += in_order(sample, range(len(batches), wanted))
        members, lengths = map(np.concatenate, zip(*batches, strict=True))
        progress("Sampling", len(lengths), None)
        offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
        shape = len(lengths), len(model.susceptibility)
        samples = sparse.csr_array((np.ones(len(members), np.bool_), members, offsets), shape)
        seeds, met = _cover(samples, k)
        # Each cover reads every sample, so the next goes straight to as many as should be enough.
        room = MOST_MEMBERS * len(batches) // len(members)
        wanted = min(math.ceil(1.1 * len(batches) * _ENOUGH_MET / met), room)
        if met >= _ENOUGH_MET or wanted < 1.1 * len(batches):
            return seeds


def _cover(samples: sparse.csr_array, k: int) -> tuple[np.ndarray, int]:
    by_node = samples.tocsc()
    gains, met = np.diff(by_node.indptr), np.zeros(samples.shape[0], np.bool_)
    seeds = np.empty(k, np.int32)
    for turn in range(k):
        seeds[turn] = node = gains.argmax()
        own = by_node.indices[by_node.indptr[node] : by_node.indptr[node + 1]]
        np.subtract.at(gains, samples[own[~met[own]]].indices, np.int32(1))
        met[own], gains[node] = True, -1
    return seeds, int(met.sum())


def _stream(seed: int, purpose: int) -> int:
    """The first of many seeds, so that choosing and simulating share no random numbers."""
    return int(np.random.default_rng([seed, purpose]).integers(1 << 62))


def _unweighted(graph: Graph) -> Graph:
    ones = np.ones(graph.degrees.max(initial=1), np.float32)
    return graph._replace(weight_starts=np.zeros(len(graph.degrees), np.int64), weights=ones)


@hot
def weight_range(graph: Graph) -> tuple[float, float]:
    lightest, heaviest = np.inf, 0.0
    for node in range(len(graph.degrees)):
        for weight in edges_of(graph, node)[1]:
            lightest, heaviest = min(lightest, weight), max(heaviest, weight)
    return lightest, heaviest


@inline
def _uniform(stream: int, counter: int) -> float:
    return draw(stream, counter) / 2.0**31


@kernel
def _simulate(
    model: Diffusion, seeds: np.ndarray, stream: int, runs: tuple[int, int]
) -> np.ndarray:
    count = len(model.susceptibility)
    sizes, queue = np.empty(runs[1] - runs[0], np.int64), np.empty(count, np.int32)
    for run in range(runs[0], runs[1]):
        # Each node has one threshold. In a cascade, `exposure` is the chance that any try so far
        # has worked, which gives the same law as a coin for each try.
        exposure, active = np.zeros(count), np.zeros(count, np.bool_)
        for at, node in enumerate(seeds):
            queue[at], active[node] = node, True
        head, tail = 0, len(seeds)
        while head < tail:
            neighbors, weights = edges_of(model.followers, queue[head])
            head += 1
            for at, node in enumerate(neighbors):
                if not active[node]:
                    chance = weights[at] * model.susceptibility[node]
                    exposure[node] += chance if model.threshold else chance * (1 - exposure[node])
                    if exposure[node] > _uniform(stream + run, node):
                        queue[tail], active[node] = node, True
                        tail += 1
        sizes[run - runs[0]] = tail
    return sizes


@kernel
def _bounds(model: Diffusion) -> np.ndarray:
    """For each node: the likeliest followee's chance, and 1 over the log of the chance against."""
    bounds = np.empty((len(model.susceptibility), 2))
    for node, susceptibility in enumerate(model.susceptibility):
        chance = 0.0
        for weight in edges_of(model.followees, node)[1]:
            chance = max(chance, min(weight * susceptibility, 1.0))
        bounds[node, 0], bounds[node, 1] = chance, 1 / math.log1p(-chance)
    return bounds


@inline
def _failures(bounds: np.ndarray, node: int, stream: int, counter: int) -> float:
    """How many tries at a node's bound fail before one works; infinitely many if it is 0."""
    return math.log((draw(stream, counter) + 0.5) / 2.0**31) * bounds[node, 1]


@inline
def _live_edge(weights: np.ndarray, susceptibility: float, left: float) -> int:
    """Under thresholds at most one edge into a node is live, and a single number picks it."""
    for at, weight in enumerate(weights):
        if (left := left - weight * susceptibility) < 0:
            return at
    return len(weights)


@kernel
def _sample(
    model: Diffusion, bounds: np.ndarray, stream: int, batch: int
) -> tuple[np.ndarray, np.ndarray]:
    """The members of some samples, one after another, and the length of each."""
    count = len(model.susceptibility)
    members, lengths = (
        np.empty(_BATCH_MEMBERS + count, np.int32),
        np.empty(_BATCH_MEMBERS, np.int32),
    )
    last_in = np.full(count, -1, np.int32)
    made = tail = 0
    while tail < _BATCH_MEMBERS:
        own_stream, start = stream + batch * _BATCH_MEMBERS + made, tail
        members[start] = draw(own_stream, 0) * count >> 31
        last_in[members[start]] = made
        head, tail, draws = start, start + 1, 1
        while head < tail:
            target, head, at = members[head], head + 1, -1
            neighbors, weights = edges_of(model.followees, target)
            susceptibility = model.susceptibility[target]
            while not (model.threshold and at >= 0):
                # A cascade skips to the next try that would work at the bound, and thins those.
                draws += 2
                if model.threshold:
                    skip = float(_live_edge(weights, susceptibility, _uniform(own_stream, draws)))
                else:
                    skip = _failures(bounds, target, own_stream, draws)
                if not skip < len(neighbors) - at - 1:
                    break
                at += 1 + int(skip)
                needed = _uniform(own_stream, draws + 1) * bounds[target, 0]
                node, works = (
                    neighbors[at],
                    model.threshold or needed < weights[at] * susceptibility,
                )
                if works and last_in[node] != made:
                    members[tail], last_in[node] = node, made
                    tail += 1
        lengths[made] = tail - start
        made += 1
    return members[:tail].copy(), lengths[:made].copy()
