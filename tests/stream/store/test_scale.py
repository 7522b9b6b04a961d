import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie.recommend.ranking.preference import likings_on
from coterie.stream.store.scale import NO_VALUES, inferred_scale


def scale_of(values):
    return inferred_scale(NO_VALUES.plus(np.array(values, np.float64)))


@pytest.mark.parametrize(
    "values, low, high, amounts",
    [
        ([4, 5], 1, 5, 0),
        ([1, 1, 5], 1, 5, 0),
        ([4] * 900 + [5] * 100, 1, 5, 0),
        ([0.5, 3, 4, 5] * 500 + [6], 0.5, 5, 0),
        ([1, 3, 4, 5] * 8 + [55, 1000, -100], 1, 5, 0),
        ([0] * 990 + [1] * 10, 0, 1, 0),
        ([0] * 800 + [1] * 200 + [0.5], 0, 1, 0),
        ([-1] * 80 + [1] * 20, -1, 1, 0),
        ([-1] * 50, -1, 1, 0),
        ([1] * 90 + [5] * 30, 1, 5, 1),
        ([1e-6] * 60 + [2e-6] * 20 + [9e-6] * 5, 0, 9e-6, 1),
        ([1] * 60 + [2] * 30 + [3] * 10 + [-1] * 20, -1, 3, 1),
    ],
)
def test_readings(values, low, high, amounts):
    assert scale_of(values)[:3] == (low, high, amounts)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=30), st.data())
def test_a_histogram_follows_additions_and_removals_exactly(values, data):
    gone = data.draw(st.integers(0, len(values)))
    values = np.array(values)
    left, fresh = NO_VALUES.plus(values).plus(values[:gone], -1), NO_VALUES.plus(values[gone:])
    assert left.levels.tolist() == fresh.levels.tolist()
    assert left.counts.tolist() == fresh.counts.tolist()
    low, high, amounts, _ = inferred_scale(left)
    assert -np.inf < low < high < np.inf and 0 <= amounts <= 1


@pytest.mark.parametrize("arriving", [1, 10, 1000])
def test_no_one_value_moves_a_liking_far(arriving):
    stars = np.array([1.0, 2, 3, 4, 5])
    histogram = NO_VALUES.plus(np.repeat(stars, [200, 200, 400, 600, 600]))
    likings = []
    for _ in range(3000 if arriving == 1 else 200):
        histogram = histogram.plus(np.array([float(arriving)]))
        likings.append(likings_on(inferred_scale(histogram), stars))
    assert np.abs(np.diff(likings, axis=0)).max() < 0.06
    assert (np.ptp(likings, axis=0).max() > 0.5) == (arriving < 1000)
