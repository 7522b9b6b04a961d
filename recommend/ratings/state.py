"""What a store keeps of the rating model, and how live ratings are folded into its items."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from coterie.recommend.ratings.attributes import AttributeMaps, unpack_loadings
from coterie.recommend.ratings.model import (
    RANK,
    Model,
    Spread,
    estimate,
    new_system,
)
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.manifest import Fact
from coterie.stream.store.pages import Cursor
from coterie.stream.store.scale import LARGEST, Scale
from coterie.stream.store.schema import (
    ITEM_ATTRIBUTES,
    ITEMS,
    RATINGS,
    USER_ATTRIBUTES,
    VALUE,
    VALUE_COUNT,
    VALUE_SUM,
    VISITED,
)
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer

_FACT = Fact[dict[str, Any]]("rating model", {})
_COUNT = ColumnSpec("rating model count", np.int32)  # an item's values when it was fitted
_LENIENCY = ColumnSpec("rating model leniency", np.float32)  # what its raters added, on average
_DRIFT = ColumnSpec("rating model drift", np.float32)
_ROW = ColumnSpec("rating model row", np.int32)
_FACTORS = ColumnSpec("rating model factors", np.float32)  # rows, end to end
_MAPS = [ColumnSpec(f"rating model map of {name}", np.float64) for name in AttributeMaps._fields]

_MOST_REACH = 4.0  # among items with like counts, a new one would be far outside what was fitted
_MOST_TIME_REACH = 4.0  # in deviations
MOST_SAMPLED = 1 << 17  # ratings, or items
TREND_PENALTY = 40.0  # on every slope: over time, and over reach


@dataclass(frozen=True)
class Fit:
    """The numbers that concern no single item. The defaults serve a store that has had no fit."""

    values: tuple[float, float]  # mean and deviation, as are the next two
    times: tuple[float, float] = (0.0, LARGEST)
    log_counts: tuple[float, float] = (0.0, LARGEST)
    latest: float = np.nan  # the time of the last rating, strays apart
    prior: tuple[float, float] = (0.0, 0.0)  # an item's bias shrinks to this line over reach
    user_penalty: float = 4.0
    item_penalty: float = 2.5
    factor_penalty: float = 13.0
    edits: int = 0  # the store's count of rating edits when it was made
    ratings: int = 0  # the values that it was made from
    scale: tuple[float, ...] = ()  # on which they were read
    attribute_edits: int = 0  # as `edits`
    map_shapes: tuple[tuple[int, ...], ...] = ()  # of the packed attribute maps

    def reach(self, counts: np.ndarray) -> np.ndarray:
        reach = (np.log1p(counts) - self.log_counts[0]) / self.log_counts[1]
        return np.clip(reach, -_MOST_REACH, _MOST_REACH)

    def biases(
        self, evidence: np.ndarray, counts: np.ndarray, reach: np.ndarray, traits: np.ndarray
    ) -> np.ndarray:
        """Each item's bias, given the sum of what the other terms leave of its ratings."""
        expected = self.prior[0] + self.prior[1] * reach + expected_biases(traits)
        return (evidence + self.item_penalty * expected) / (counts + self.item_penalty)

    def model(
        self,
        scale: Scale,
        terms: np.ndarray,
        rows: np.ndarray,
        factors: np.ndarray,
        traits: np.ndarray,
    ) -> Model:
        penalties = [self.user_penalty, TREND_PENALTY, TREND_PENALTY, *[self.factor_penalty] * RANK]
        spreads = Spread(*self.values), Spread(*self.times)
        mean, reach = self.times[0], _MOST_TIME_REACH * self.times[1]
        span = mean - reach, mean + reach
        return Model(scale, *spreads, span, np.array(penalties), terms, rows, factors, traits)


def expected_biases(traits: np.ndarray) -> np.ndarray | float:
    return traits[:, 0] if traits.size else 0.0


def item_numbers(view: View) -> np.ndarray:
    return np.arange(view.count(ITEMS) + 1, dtype=np.int32)  # the last is the unknown one


def stored_maps(view: View) -> AttributeMaps:
    fit = stored_fit(view)
    packed = (
        view.column(spec).array[: rows * columns].reshape(rows, columns)
        for spec, (rows, columns) in zip(_MAPS, fit.map_shapes if fit else (), strict=False)
    )
    return AttributeMaps(*map(unpack_loadings, packed))


def stored_fit(view: View) -> Fit | None:
    """A fit to values that the scale of today could not hold is void."""
    if not view.fact(_FACT):
        return None
    fit, (low, high, *_) = Fit(**view.fact(_FACT)), view.scale
    (mean, deviation), slack = fit.values, 1e-9 * (high - low)
    return fit if low - slack <= mean <= high + slack and deviation <= high - low else None


def sample_ratings(view: View, count: int) -> tuple[np.ndarray, ...]:
    """Users, items and fields of some of a store's `count` ratings that have values."""
    # One stream of draws, so that page bounds do not alter the sample.
    random, parts = np.random.default_rng(0), []
    for ratings in view.table(RATINGS).scan():
        valued = ratings.values[:, VALUE] != VISITED
        kept = valued & (random.random(len(valued)) * count < MOST_SAMPLED)
        parts.append((ratings.owners()[kept], ratings.columns[kept], ratings.values[kept]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def inner_range(rising: np.ndarray) -> tuple[float, float]:
    """The range of numbers without one in a thousand at either end, and of five or more, one."""
    outside = (len(rising) > 4) + len(rising) // 1000
    return rising.item(outside), rising.item(-1 - outside)


def value_counts(view: View) -> np.ndarray:
    return _by_item(view, VALUE_COUNT)


def _by_item(view: View, spec: ColumnSpec) -> np.ndarray:
    """A column with a zero at its end, for an unknown item."""
    return np.pad(view.array(spec, ITEMS), (0, 1))


def _mean_values(view: View, counts: np.ndarray) -> np.ndarray:
    return _by_item(view, VALUE_SUM) / np.maximum(counts, 1)


def _standard_means(view: View, fit: Fit, counts: np.ndarray) -> np.ndarray:
    mean, deviation = fit.values
    return np.where(counts, _mean_values(view, counts) - mean, 0) / deviation


def live_model(view: View) -> Model | None:
    """The model at this commit, or None if no rating has a value.

    An item's bias comes from the live sum of its values, less what its raters' own terms added to
    them at the fit. Ratings that came later count in full.
    """
    counts = value_counts(view)
    if not counts.any():
        return None
    fit = stored_fit(view) or _first_guess(view, counts)
    reach, rated = fit.reach(counts), (counts > 0) & (fit.ratings > 0)
    added = _by_item(view, _LENIENCY) * np.minimum(counts, _by_item(view, _COUNT)) * rated
    traits = view.derived(stored_maps).traits.of(view.table(ITEM_ATTRIBUTES), item_numbers(view))
    biases = fit.biases(_standard_means(view, fit, counts) * counts - added, counts, reach, traits)
    terms = np.stack([biases, _by_item(view, _DRIFT) * rated, reach], 1, dtype=np.float32)
    factors = view.column(_FACTORS).array if fit.ratings else np.zeros(RANK, np.float32)
    rows = _by_item(view, _ROW) * rated
    factored = _with_mapped_factors(view, rows, factors.reshape(-1, RANK))
    return fit.model(view.scale, terms, *factored, traits)


def _with_mapped_factors(
    view: View, rows: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    loadings = view.derived(stored_maps).factors
    if not loadings.weights.size:
        return rows, factors
    lacking = np.flatnonzero(rows == 0)
    rows[lacking] = len(factors) + np.arange(len(lacking))
    return rows, np.vstack([factors, loadings.of(view.table(ITEM_ATTRIBUTES), lacking)])


def live_estimates(
    view: View,
    model: Model,
    ratings: Cursor,
    users: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    """Ratings, not yet held to the scale. Keep each user's pairs together."""
    leanings = view.derived(stored_maps).leanings.of(view.table(USER_ATTRIBUTES), users)
    return estimate(model, ratings, users, items, times, leanings, new_system())


def _first_guess(view: View, counts: np.ndarray) -> Fit:
    mean = float(np.average(_mean_values(view, counts), weights=counts))
    return Fit(values=(mean, (view.scale.high - view.scale.low) / 4))


class Packed(NamedTuple):
    """A fitted model as a store keeps it."""

    fit: Fit
    columns: dict[ColumnSpec, np.ndarray]


def pack_model(
    view: View, fit: Fit, model: Model, evidence: np.ndarray, maps: AttributeMaps
) -> Packed:
    """`view` is what the model was fitted to."""
    counts = value_counts(view)
    leniency = _standard_means(view, fit, counts) - evidence / np.maximum(counts, 1)
    packed = [loadings.packed() for loadings in maps]
    columns = dict(zip(_MAPS, map(np.ravel, packed), strict=True)) | {
        _COUNT: counts[:-1],
        _LENIENCY: np.where(counts, leniency, 0)[:-1],
        _DRIFT: model.terms[:-1, 1],
        _ROW: model.rows[:-1],
        _FACTORS: model.factors.ravel(),
    }
    return Packed(replace(fit, map_shapes=tuple(x.shape for x in packed)), columns)


def save_model(writer: Writer, packed: Packed) -> None:
    for spec, values in packed.columns.items():
        writer.column(spec).assign(values)
    writer.set_fact(_FACT, asdict(packed.fit))
