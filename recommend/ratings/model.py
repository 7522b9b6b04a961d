"""The rating model, and the kernels that solve it.

With ratings standardised, user u gives item i at time t

    bias[i] + drift[i] * era(t) + weights[u] . (1, reach[i], age(u, t), factors[i])
        + leanings[u] . (1, traits[i])

Reach is the standardised logarithm of an item's number of ratings. Era is time standardised over
all ratings, and age over the user's own. A user's weights are a ridge regression on their live
ratings, solved when they are needed: they are always current, and nothing is stored about a user.
Leanings and traits are linear in the live attributes of the user and of the item.
"""

from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.random import draw
from coterie.stream.store.pages import Cursor, SparseRows, read_row
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import TIME, VALUE, VISITED

BIASES, RANK = 3, 13  # together they fill whole vector registers
WIDTH = BIASES + RANK

_MOST_SPREADS = 2.5  # a trend is followed no further
_HELD_OUT_ONE_IN = 8
_AHEAD = 16


class Spread(NamedTuple):
    """How to standardise a quantity."""

    mean: float
    deviation: float


class Model(NamedTuple):
    """The arrays by item have one more element, at the end, for an unknown item."""

    scale: Scale
    values: Spread
    times: Spread
    span: tuple[float, float]  # a time outside it counts as its nearest end
    penalties: np.ndarray  # on each of a user's weights
    terms: np.ndarray  # float32, by item: bias, drift, reach
    rows: np.ndarray  # int32, by item: its row of `factors`. Row 0 is zero, for items with none
    factors: np.ndarray  # float32
    traits: np.ndarray  # float32, by item. The first of any is part of its bias already


class Gradients(NamedTuple):
    """What a pass over the users gathers for the items."""

    # By item, with x a rating less the user's part: the sums of 1, era, era^2, x and x * era.
    sums: np.ndarray
    pulls: np.ndarray  # by row of factors: the sum of error times the user's factors
    user_factors: np.ndarray  # by user: their factors


class _System(NamedTuple):
    """Room for one ridge regression: `gram @ weights = moments`, and solving leaves it there."""

    gram: np.ndarray
    weights: np.ndarray
    features: np.ndarray


def new_system() -> _System:
    return _System(np.empty((WIDTH, WIDTH)), np.empty(WIDTH), np.empty(WIDTH))


@inline
def _standard_value(model: Model, value: float) -> float:
    held = min(max(value, model.scale.low), model.scale.high)
    return (held - model.values.mean) / model.values.deviation


@inline
def _standard_time(time: float, spread: Spread) -> float:
    return min(max((time - spread.mean) / spread.deviation, -_MOST_SPREADS), _MOST_SPREADS)


@inline
def _start(system: _System, penalties: np.ndarray) -> None:
    for row in range(WIDTH):
        for column in range(WIDTH):
            system.gram[row, column] = 0
        system.gram[row, row], system.weights[row] = penalties[row], 0


@inline
def _observe(system: _System, target: float, width: int) -> None:
    """Add the features, of which all past `width` are zero.

    Pass no constant as the full width: the loop would be unrolled, and then not vectorised.
    """
    gram, features = system.gram, system.features
    for row in range(width):
        feature = features[row]
        system.weights[row] += feature * target
        for column in range(width):
            gram[row, column] += feature * features[column]


@hot
def _solve(gram: np.ndarray, weights: np.ndarray, width: int) -> None:
    """Gaussian elimination. The matrix is positive definite, so it needs no pivoting.

    Past `width` it is diagonal, and the weights are zero.
    """
    for pivot in range(width):
        inverse = 1 / gram[pivot, pivot]
        for row in range(pivot + 1, width):
            ratio = gram[pivot, row] * inverse
            weights[row] -= ratio * weights[pivot]
            for column in range(width):
                gram[row, column] -= ratio * gram[pivot, column]
        gram[pivot, pivot] = inverse
    for row in range(width - 1, -1, -1):
        weight = weights[row] = weights[row] * gram[row, row]
        for above in range(row):
            weights[above] -= gram[above, row] * weight


@inline
def _describe(
    model: Model, item: int, time: float, own_times: Spread, features: np.ndarray
) -> tuple[float, float]:
    """Fill in an item's features, and return its own part of a rating and the era."""
    time = own_times.mean if np.isnan(time) else time
    features[0], features[1] = 1.0, model.terms[item, 2]
    features[2] = _standard_time(time, own_times)
    row = model.rows[item]
    for factor in range(RANK):
        features[BIASES + factor] = model.factors[row, factor]
    era = _standard_time(time, model.times)
    return model.terms[item, 0] + model.terms[item, 1] * era, era


@inline
def _match(model: Model, leanings: np.ndarray, item: int) -> float:
    total = 0.0
    for at in range(len(leanings)):
        total += leanings[at] * (model.traits[item, at] if at else 1.0)
    return total


@inline
def _user_part(system: _System) -> float:
    total = 0.0
    for at in range(WIDTH):
        total += system.weights[at] * system.features[at]
    return total


@inline
def _own_times(model: Model, fields: np.ndarray) -> Spread:
    count, total, squares = 0, 0.0, 0.0
    for entry in range(len(fields)):
        if fields[entry, VALUE] != VISITED and not np.isnan(fields[entry, TIME]):
            gap = min(max(fields[entry, TIME], model.span[0]), model.span[1]) - model.times.mean
            count, total, squares = count + 1, total + gap, squares + gap * gap
    mean = total / max(count, 1)
    deviation = np.sqrt(max(squares / max(count, 1) - mean * mean, 0.0))
    # Ratings given in one sitting show no trend, however they are spaced within it.
    return Spread(model.times.mean + mean, max(deviation, model.times.deviation / 100))


@inline
def _is_held_out(seed: int, item: int) -> bool:
    return seed >= 0 and draw(seed, item) % _HELD_OUT_ONE_IN == 0


@hot
def _solve_user(
    model: Model,
    items: np.ndarray,
    fields: np.ndarray,
    leanings: np.ndarray,
    seed: int,
    system: _System,
) -> Spread:
    """Find a user's weights, and return the spread of their times. Seed -1 holds nothing out."""
    own_times = _own_times(model, fields)
    _start(system, model.penalties)
    widest = BIASES
    for entry, item in enumerate(items):
        if fields[entry, VALUE] != VISITED and not _is_held_out(seed, item):
            part, _ = _describe(model, item, fields[entry, TIME], own_times, system.features)
            part += _match(model, leanings, item)
            target = _standard_value(model, fields[entry, VALUE]) - part
            width = len(system.features) if model.rows[item] else BIASES
            _observe(system, target, width)
            widest = max(widest, width)
    _solve(system.gram, system.weights, widest)
    return own_times


@hot
def learn_from_users(
    model: Model,
    ratings: SparseRows,
    leanings: np.ndarray,
    holding_out: bool,
    system: _System,
    gradients: Gradients,
) -> float:
    """Solve these users and add to the gradients. Returns the squared error on the held out."""
    squares, sums = 0.0, gradients.sums
    for index, user in enumerate(ratings.ids):
        start, stop = ratings.offsets[index], ratings.offsets[index + 1]
        items, fields = ratings.columns[start:stop], ratings.values[start:stop]
        # Most users have few ratings, so those of the next users are fetched meanwhile.
        for item in ratings.columns[start + _AHEAD : stop + _AHEAD]:
            prefetch(model.terms, 3 * item)
            prefetch(model.rows, item)
            prefetch(sums, 5 * item)
        for item in ratings.columns[start + _AHEAD // 2 : stop + _AHEAD // 2]:
            prefetch(model.factors, RANK * model.rows[item])
            prefetch(gradients.pulls, RANK * model.rows[item])
        seed = np.int64(user if holding_out else -1)
        own_times = _solve_user(model, items, fields, leanings[index], seed, system)
        for factor in range(RANK):
            gradients.user_factors[user, factor] = system.weights[BIASES + factor]
        for entry, item in enumerate(items):
            if fields[entry, VALUE] == VISITED:
                continue
            part, era = _describe(model, item, fields[entry, TIME], own_times, system.features)
            rest = _standard_value(model, fields[entry, VALUE]) - _user_part(system)
            rest -= _match(model, leanings[index], item)
            if _is_held_out(seed, item):
                squares += (rest - part) ** 2
                continue
            for at, amount in enumerate((1.0, era, era * era, rest, rest * era)):
                sums[item, at] += amount
            row = model.rows[item]
            for factor in range(RANK if row else 0):
                gradients.pulls[row, factor] += (rest - part) * system.weights[BIASES + factor]
    return squares


@hot
def move_factors(model: Model, raters: SparseRows, system: _System, gradients: Gradients) -> None:
    """A Newton step for these items' factors, which bear the same penalty as a user's."""
    system.features[:] = 0
    for index, item in enumerate(raters.ids):
        row = model.rows[item]
        if not row:
            continue
        _start(system, model.penalties)
        for entry in range(raters.offsets[index], raters.offsets[index + 1]):
            if raters.values[entry, VALUE] != VISITED:
                for factor in range(RANK):
                    system.features[BIASES + factor] = gradients.user_factors[
                        raters.columns[entry], factor
                    ]
                _observe(system, 0.0, len(system.features))
        for factor in range(RANK):
            shrinking = model.penalties[BIASES + factor] * model.factors[row, factor]
            system.weights[BIASES + factor] = gradients.pulls[row, factor] - shrinking
        _solve(system.gram, system.weights, len(system.weights))
        for factor in range(RANK):
            model.factors[row, factor] += system.weights[BIASES + factor]


@kernel
def estimate(
    model: Model,
    ratings: Cursor,
    users: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    leanings: np.ndarray,
    system: _System,
) -> np.ndarray:
    """Ratings, not yet held to the scale. A user is solved once for each run of their pairs."""
    estimates, own_times = np.empty(len(users)), model.times
    for pair, user in enumerate(users):
        if pair == 0 or user != users[pair - 1]:
            count = read_row(ratings, user)
            columns, fields = ratings.columns[:count], ratings.values[:count]
            own_times = _solve_user(model, columns, fields, leanings[pair], np.int64(-1), system)
        part, _ = _describe(model, items[pair], times[pair], own_times, system.features)
        part += _match(model, leanings[pair], items[pair])
        estimates[pair] = model.values.mean + model.values.deviation * (part + _user_part(system))
    return estimates
