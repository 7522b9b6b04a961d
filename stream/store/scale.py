"""What the values of ratings mean: their scale, and whether they are opinions or amounts.

All of it follows from a histogram of the values that are stored now, so a removed value leaves no
trace. A stray value is read as the nearest end of the scale, and does not move that end.
"""

from typing import NamedTuple

import numpy as np

LARGEST = 1e100  # values are cut off here, so that their squares and sums stay finite
_DIGITS = 3  # that the histogram tells apart
_TAIL = 8  # one value in so many, at either end, lies outside the bulk
_REACH = 4.0  # in magnitudes of the bulk: a value that is further from it is a stray
_IGNORED = 0.001  # the share of values beyond an end that do not move it,
_PULL = 25.0  # and the magnitudes by which it would move if all did
_SLACK = 8.0  # over the number of values: the magnitudes by which a lone value may extend a scale
_USUAL_MAGNITUDE = 4.0
# The mean's place on the scale. Stars average about 0.7, and plays or quantities under 0.3.
_OPINIONS_FROM, _AMOUNTS_UP_TO = 0.42, 0.34
_PRIOR_PLACE, _PRIOR_VALUES = 0.6, 10  # so that a handful of values are opinions
_LEAST_INNER = 0.05  # the share of values between the ends, under which they are no and yes


class Scale(NamedTuple):
    """How to read a value. The defaults serve a store that has none."""

    low: float = 0.0
    high: float = 1.0
    amounts: float = 0.0  # 0 for opinions, and up to 1 for amounts, which all show interest
    least_liked: float = 0.0  # a lower value is a dislike

    @property
    def meaning(self) -> str:
        return "amounts" if self.amounts >= 0.5 else "opinions"

    def lenient(self, lengths: float) -> "Scale":
        """The scale with its bottom moved down by so many of its lengths."""
        return self._replace(low=self.low - lengths * (self.high - self.low))

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Values from 0, at the bottom, to 1 at the top, where a visit lies too."""
        return (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)

    def is_like(self, other: "Scale") -> bool:
        """Whether what was fitted on one scale still serves on the other."""
        if abs(self.amounts - other.amounts) > 0.1 or self.least_liked != other.least_liked:
            return False
        moved = abs(self.low - other.low) + abs(self.high - other.high)
        return moved * (1 - self.amounts) <= 0.1 * (self.high - self.low)


class Histogram(NamedTuple):
    levels: np.ndarray  # float64, rising
    counts: np.ndarray  # int64

    def plus(self, values: np.ndarray, count: int = 1) -> "Histogram":
        """With each value counted `count` more times. Visits and absent values do not count."""
        distinct, repeats = np.unique(values[np.isfinite(values)], return_counts=True)
        if not len(distinct):
            return self
        levels, places = np.unique(np.append(self.levels, _rounded(distinct)), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, repeats * count)).astype(np.int64)
        return Histogram(levels, counts).only(counts > 0)

    def only(self, kept: np.ndarray) -> "Histogram":
        return Histogram(self.levels[kept], self.counts[kept])


NO_VALUES = Histogram(np.empty(0), np.empty(0, np.int64))


def declared_scale(low: float, high: float) -> Scale:
    return Scale(max(low, -LARGEST), min(high, LARGEST), 0.0, -np.inf)


def inferred_scale(values: Histogram) -> Scale:
    """The scale of values for which none was declared.

    >>> inferred_scale(NO_VALUES.plus(np.array([4, 5, 4, 5, 1000.0])))
    Scale(low=1.0, high=5.0, amounts=0.0, least_liked=0.0)
    """
    if not len(values.levels):
        return Scale()
    ends = _ends(values)
    if values.levels[0] < 0:
        values = values.only(values.levels >= 0)
        return Scale(*ends, _amounts(values, *_ends(values)) if len(values.levels) else 0.0)
    return Scale(*ends, _amounts(values, *ends))


def _rounded(values: np.ndarray) -> np.ndarray:
    sizes = np.clip(np.abs(values), 1 / LARGEST, LARGEST)
    exponents = np.floor(np.log10(sizes)) + 1 - _DIGITS
    # Only whole powers of ten are exact, so a fraction is made by dividing.
    up, down = 10.0 ** np.maximum(-exponents, 0), 10.0 ** np.maximum(exponents, 0)
    return np.sign(values) * np.round(sizes * up / down) * down / up


def _ends(values: Histogram) -> tuple[float, float]:
    """A scale starts at 1 or lower, whatever has been seen, so that 4s among 5s are likes."""
    low, high = _robust_range(values)
    high = high if high > 0 else 1.0
    return min(low, float(high > 1)), high


def _robust_range(values: Histogram) -> tuple[float, float]:
    levels, counts = values
    totals = np.cumsum(counts)
    total = totals.item(-1)
    outside = min(max(1, total // _TAIL), total - 1)
    low, high = levels[np.searchsorted(totals, [outside + 1, total - outside])].tolist()
    if low > high:  # of two values, trust the smaller
        low = high = min(low, high, key=abs)
    if low == high == 0 and counts[levels != 0].sum() > 1:  # zeros say nothing of magnitude
        low, high = _robust_range(values.only(levels != 0))
        return min(low, 0.0), max(high, 0.0)
    magnitude = max(high, -low)
    mirrored = Histogram(-levels[::-1], counts[::-1])
    ends = np.array([-_top(mirrored, -low, magnitude, total), _top(values, high, magnitude, total)])
    return tuple((_rounded(ends) + 0.0).tolist())


def _top(values: Histogram, bulk_top: float, magnitude: float, total: int) -> float:
    """The least sum of a level and a penalty for the values that lie beyond it.

    One value beyond it is free, and each further one adds little, so it never jumps.
    """
    first, stop = np.searchsorted(values.levels, [bulk_top, bulk_top + _REACH * magnitude], "right")
    near = slice(first - 1, stop)
    beyond = values.counts[near].sum() - np.cumsum(values.counts[near])
    penalties = np.maximum(beyond - 1 - _IGNORED * total, 0) * (_PULL * magnitude / total)
    top = (values.levels[near] + penalties).min()
    # Among few values, the best and the worst have no company yet.
    furthest = top + _SLACK * max(magnitude, _USUAL_MAGNITUDE) / total
    return max(top, values.levels[np.searchsorted(values.levels, furthest, "right") - 1])


def _amounts(values: Histogram, low: float, high: float) -> float:
    """How far values, none negative, crowd the bottom of their scale."""
    shares, total = Scale(low, high).shares(values.levels), values.counts.sum()
    place = (shares @ values.counts + _PRIOR_PLACE * _PRIOR_VALUES) / (total + _PRIOR_VALUES)
    amounts = min(max((_OPINIONS_FROM - place) / (_OPINIONS_FROM - _AMOUNTS_UP_TO), 0), 1)
    if low == 0:
        inner = values.counts[(shares > 0) & (shares < 1)].sum()
        amounts *= min(max(inner - 1, 0) / (_LEAST_INNER * total), 1)
    return round(float(amounts), 2)
