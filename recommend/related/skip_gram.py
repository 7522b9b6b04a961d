"""Skip-gram with negative sampling (Mikolov et al., 2013), on all cores with no races.

Nodes are split into groups. A block holds the pairs whose centre is in one group and whose context
is in another, and draws its negatives from the context's group. The blocks on a diagonal share no
vector, so they are trained at once, and the result never depends on the number of threads. A
block's vectors are also few enough to stay in a core's cache.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from coterie.recommend.related.random_walk import ENDED
from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import inline, kernel
from coterie.stream.runtime.random import draw, shuffled
from coterie.stream.runtime.simd import LANES, load, multiply_add, spread, store, total
from coterie.stream.runtime.threads import in_order

NEGATIVES = 5
_TARGETS = NEGATIVES + 1
_MOST_GROUPS = 8
_LEAST_GROUP = 1024  # nodes; negatives from fewer would not be a fair sample
_NOISE_POWER = 0.75
_NOISE_PLACES = 16  # in the table of negatives, for the average node
_AHEAD = 4  # pairs whose vectors are on their way to the cache
_SIGMOID_REACH, _SIGMOID_STEPS = 8, 64
_SIGMOID = 1 / (1 + np.exp(-np.arange(-_SIGMOID_REACH, _SIGMOID_REACH + 1, 1 / _SIGMOID_STEPS)))
_SIGMOID = _SIGMOID.astype(np.float32)


class Pairs(NamedTuple):
    """Rows of centre and context, by block."""

    offsets: np.ndarray
    rows: np.ndarray  # int32


class SkipGram:
    """A vector for each node as a centre and another as a context, each in a row of its group."""

    def __init__(self, visits: np.ndarray, dimensions: int, seed: int) -> None:
        """`visits` says how often walks meet each node."""
        count, self._dimensions, self._seed = len(visits), dimensions, int(seed)
        self._count = min(_MOST_GROUPS, 1 << max((count // _LEAST_GROUP).bit_length() - 1, 0))
        self._rows = shuffled(count, self._seed)
        self._groups = (self._rows.astype(np.int64) * self._count // count).astype(np.uint8)
        self._centers, self._contexts = (_aligned_zeros(count, dimensions) for _ in range(2))
        start = np.random.default_rng(seed).random((count, dimensions), np.float32)
        start -= 0.5
        np.divide(start, dimensions / 2, out=self._centers[:, :dimensions])
        noise = visits**_NOISE_POWER
        places = np.ceil(noise * (_NOISE_PLACES / noise.mean())).astype(np.int64)
        members = (self._groups == group for group in range(self._count))
        self._noise = [np.repeat(self._rows[x], places[x]) for x in members]
        self._paired, self._trained = np.zeros(count, np.bool_), 0

    def pairs(self, walks: np.ndarray, window: int, first: int) -> Pairs:
        """Of the walks numbered from `first` on. Threads may call this together."""
        places = self._rows, self._groups, self._count
        return _pair_up(walks, int(window), *places, ~self._seed, first * walks.shape[1])

    def train(self, batches: Sequence[Pairs], rate: float) -> None:
        all_paired = self._paired.all()

        def train_block(shift: int, group: int) -> None:
            other = (group + shift) % self._count
            block = group * self._count + other
            for index, (offsets, rows) in enumerate(batches):
                key = ((self._trained + index) * self._count**2 + block) << 32
                pairs, noise = rows[offsets[block] : offsets[block + 1]], self._noise[other]
                _descend(self._centers, self._contexts, pairs, noise, rate, self._seed ^ 1, key)
                if not all_paired:
                    self._paired[pairs[:, 0]] = True

        for shift in range(self._count):
            list(in_order(partial(train_block, shift), range(self._count)))
        self._trained += len(batches)

    def vectors(self) -> np.ndarray:
        """The sum of each node's two, which is less noisy than either. Zeros if it had no pair."""
        vectors = self._centers[self._rows, : self._dimensions]
        vectors += self._contexts[self._rows, : self._dimensions]
        vectors[~self._paired[self._rows]] = 0
        return vectors


def _aligned_zeros(count: int, dimensions: int) -> np.ndarray:
    """Rows of whole cache lines. The columns past `dimensions` stay zero under training."""
    width = -(-dimensions // LANES) * LANES
    flat = np.zeros(count * width + LANES, np.float32)
    start = -flat.ctypes.data // flat.itemsize % LANES
    return flat[start : start + count * width].reshape(count, width)


@kernel
def _pair_up(
    walks: np.ndarray,
    window: int,
    rows: np.ndarray,
    groups: np.ndarray,
    count: int,
    seed: int,
    key: int,
) -> Pairs:
    """Each node with those up to a random reach from it, so that nearer ones count for more."""
    offsets, length = np.zeros(count * count + 2, np.int64), walks.shape[1]
    pairs, places = np.empty((0, 2), np.int32), np.empty((length, 2), np.int32)
    for writing in range(2):
        ends = offsets[2 - writing :]
        for walk in range(len(walks)):
            end = 0
            while end < length and walks[walk, end] != ENDED:
                places[end, 0], places[end, 1] = rows[walks[walk, end]], groups[walks[walk, end]]
                end += 1
            for at in range(end):
                reach = 1 + int(draw(seed, key + walk * length + at) * window >> 31)
                center, strip = places[at, 0], places[at, 1] * count
                low, high = max(at - reach, 0), min(at + reach + 1, end)
                for near in range(np.uint64(low), np.uint64(high)):
                    if places[near, 0] != center:
                        block = np.uint64(strip + places[near, 1])
                        place = np.uint64(ends[block])
                        ends[block] += 1
                        if writing:
                            pairs[place, 0], pairs[place, 1] = center, places[near, 0]
        if not writing:
            for index in range(1, len(offsets)):
                offsets[index] += offsets[index - 1]
            pairs = np.empty((offsets[-1], 2), np.int32)
    return Pairs(offsets, pairs)


@kernel
def _descend(
    centers: np.ndarray,
    contexts: np.ndarray,
    pairs: np.ndarray,
    noise: np.ndarray,
    rate: float,
    seed: int,
    key: int,
) -> None:
    """A step up log s(centre . context) + the sum of log s(-centre . negative), for each pair."""
    width = centers.shape[1]
    coming, steps = np.empty((_AHEAD, _TARGETS), np.int64), np.empty(_TARGETS, np.float32)
    for pair in range(-_AHEAD, len(pairs)):
        targets = coming[pair % _AHEAD]
        if pair >= 0:
            _step(centers, pairs[pair, 0] * width, contexts, targets, steps, np.float32(rate))
        later = pair + _AHEAD
        if later < len(pairs):
            targets[0] = pairs[later, 1] * width
            for target in range(1, _TARGETS):
                bits = draw(seed, key + later * _TARGETS + target)
                targets[target] = noise[np.uint64(bits * len(noise) >> 31)] * width
            _prefetch_row(centers, pairs[later, 0] * width)
            for target in range(_TARGETS):
                _prefetch_row(contexts, targets[target])


@inline
def _prefetch_row(vectors: np.ndarray, start: int) -> None:
    for at in range(start, start + vectors.shape[1], LANES):
        prefetch(vectors, at)


@inline
def _step(
    centers: np.ndarray,
    center: int,
    contexts: np.ndarray,
    targets: np.ndarray,
    steps: np.ndarray,
    rate: float,
) -> None:
    """`center` and `targets` are flat indices. The first target is the true context."""
    width, reach = centers.shape[1], np.float32(_SIGMOID_REACH)
    # As tuples these stay in registers. From arrays they would be read again after every store.
    starts = targets[0], targets[1], targets[2], targets[3], targets[4], targets[5]
    a = b = c = d = e = f = spread(0)
    for at in range(0, width, LANES):
        own = load(centers, center + at)
        a = multiply_add(own, load(contexts, starts[0] + at), a)
        b = multiply_add(own, load(contexts, starts[1] + at), b)
        c = multiply_add(own, load(contexts, starts[2] + at), c)
        d = multiply_add(own, load(contexts, starts[3] + at), d)
        e = multiply_add(own, load(contexts, starts[4] + at), e)
        f = multiply_add(own, load(contexts, starts[5] + at), f)
    sums = a, b, c, d, e, f
    for target in range(_TARGETS):
        place = (min(reach, max(-reach, total(sums[target]))) + reach) * np.float32(_SIGMOID_STEPS)
        error = np.float32(target == 0) - _SIGMOID[np.uint32(place + np.float32(0.5))]
        steps[target] = (
            rate * error if target == 0 or starts[target] != starts[0] else np.float32(0)
        )
    sizes = steps[0], steps[1], steps[2], steps[3], steps[4], steps[5]
    for at in range(0, width, LANES):
        moved = before = load(centers, center + at)
        for target in range(_TARGETS):
            step, context = spread(sizes[target]), load(contexts, starts[target] + at)
            moved = multiply_add(step, context, moved)
            store(contexts, starts[target] + at, multiply_add(step, before, context))
        store(centers, center + at, moved)
