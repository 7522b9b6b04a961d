import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie.stream.events.strings import pack_strings
from coterie.stream.events.tsv import Picked, format_rows

NAMES = ["ann", "", "Zoë Ü", "007", "x" * 300]
FLOATS = st.floats() | st.decimals(-1000, 1000, places=3).map(float) | st.just(math.nan)


def naive_float(value):
    return "" if math.isnan(value) else repr(value + 0.0).removesuffix(".0")


@given(st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.integers(-1, 4), FLOATS, FLOATS)))
def test_rows_match_python(rows):
    numbers, indices, values, extras = ([row[column] for row in rows] for column in range(4))
    picked = Picked(pack_strings(NAMES), np.array(indices, np.int32))
    text = format_rows("é", np.array(numbers, np.int64), picked, np.array(values), np.array(extras))
    lines = [
        f"é\t{number}\t{[*NAMES, ''][index]}\t{naive_float(value)}\t{naive_float(extra)}"
        for number, index, value, extra in rows
    ]
    assert text.decode() == "".join(line.rstrip("\t") + "\n" for line in lines)


def test_float64_is_shortest_at_every_size_and_length():
    random = np.random.default_rng(0)
    raw = random.normal(size=40_000) * 10.0 ** random.integers(-8, 19, 40_000)
    values = [float(f"{value:.{row % 17}e}") for row, value in enumerate(raw)]
    assert format_rows(np.array(values)).decode().split() == list(map(naive_float, values))


def test_float32_keeps_seven_digits_and_its_order():
    random = np.random.default_rng(0)
    raw = random.normal(size=5000) * 10.0 ** random.integers(-30, 30, 5000)
    values = np.sort(raw).astype(np.float32)
    read = np.array(format_rows(values).split(), np.float64)
    np.testing.assert_allclose(read, values, rtol=6e-7)
    assert np.all(np.diff(read) >= 0)
    assert format_rows(np.array([0.1, -2.5, 3, np.inf], np.float32)) == b"0.1\n-2.5\n3\ninf\n"


def test_strided_columns_and_empty_tables():
    pairs = np.array([[1, 2], [3, 4]], np.uint8)
    nothing = Picked(pack_strings([]), np.array([-1, -1]))
    assert format_rows(pairs[:, 0], nothing, pairs[:, 1], nothing) == b"1\t\t2\n3\t\t4\n"
    assert format_rows(nothing) == b"\n\n"


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="one length"):
        format_rows(np.arange(2), np.arange(3))
