"""Repeated entries of Matrix Market and KONECT files add up, and Python's edges have weights."""

import io

import networkx
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import mmread

from coterie.stream.readers import repeats

entry_lists = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5), st.integers(-2, 3)))


def matrix(entries, banner="integer general"):
    lines = [f"%%MatrixMarket matrix coordinate {banner}", f"5 5 {len(entries)}"]
    return "\n".join(lines + [" ".join(map(str, entry)) for entry in entries]).encode() + b"\n"


def pairs(reading):
    return [event for event in reading.events if len(event) > 2]


@given(entry_lists, st.booleans(), st.integers(1, 7), st.integers(1, 4))
def test_sums_match_a_dictionary_in_blocks_of_any_size(entries, symmetric, block, step):
    naive = {}
    for place, (row, column, value) in enumerate(entries):
        key = frozenset((row, column)) if symmetric else (row, column)
        ends, (total, _) = naive.get(key, ([row, column], (0, 0)))
        naive[key] = ends, [total + value, place]
    table = np.array(entries, np.int64).reshape(-1, 3)
    numbers = np.column_stack([table[:, 2], np.arange(len(table))]).astype(float)
    with pytest.MonkeyPatch.context() as patch, repeats.EntrySums(symmetric, np.fmax) as sums:
        patch.setattr(repeats, "_BLOCK", block)
        for start in range(0, len(table), step):
            sums.add(table[start : start + step, :2], numbers[start : start + step])
        found = [x for a, b in sums.sums() for x in zip(a.tolist(), b.tolist(), strict=True)]
    assert found == list(naive.values())


@given(entry_lists)
def test_a_matrix_reads_as_in_scipy(read, entries):
    reading, dense = read(matrix(entries), kind="trust"), mmread(io.BytesIO(matrix(entries)))
    expected = [
        ("trust", str(row + 1), str(column + 1), value)
        for (row, column), value in np.ndenumerate(dense.toarray())
        if value
    ]
    assert sorted(pairs(reading)) == expected
    assert len(expected) + reading.stats.removed.total() == len(entries)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            b"% sym positive\n1 2\n2 1\n1 2\n2 3 3\n",
            [("friend", "1", "2", 3), ("friend", "2", "3", 3)],
        ),
        (
            b"% asym signed\n1 2 1\n2 1 -1\n1 2 1\n",
            [("trust", "1", "2", 2), ("trust", "2", "1", -1)],
        ),
        (b"% bip posweighted\n1 2 4 90\n1 2 3 50\n", [("rate", "1", "2", 7, 90)]),
        (matrix([(2, 1), (2, 1)], "pattern symmetric"), [("friend", "2", "1", 2)]),
        (matrix([(2, 1, 1, 3), (2, 1, 2, 1)], "complex general"), [("friend", "2", "1", 5)]),
    ],
)
def test_repeats_add_up(read, text, expected):
    assert pairs(read(text)) == expected


def test_bad_lines_keep_their_numbers_and_named_nodes_are_noted(read):
    reading = read(b"% sym positive\n1 2\n1 2 x\nann 2\n1 2\n")
    assert sorted(pairs(reading)) == [("friend", "1", "2", 2), ("friend", "ann", "2", 1)]
    assert [bad.line for bad in reading.rejected] == [3]
    assert "did not add up 1 entry" in reading.notes[0]


ROWS = [(1, 2, 5), (2, 3, 0.5)]
GRAPH = networkx.Graph([(u, v, {"weight": w}) for u, v, w in ROWS])


@pytest.mark.parametrize("kind", [None, "friend", "trust"])
@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        np.array(ROWS),
        pandas.DataFrame(ROWS),
        GRAPH.edges(data=True),
        GRAPH.edges(data="weight"),
    ],
)
def test_a_third_value_is_the_weight(read, source, kind):
    reading = read(source, kind=kind)
    assert reading.events == [(kind or "friend", str(u), str(v), w) for u, v, w in ROWS]
    assert reading.notes == []


def test_columns_can_still_skip_a_third_value(read):
    assert read(np.array(ROWS), columns="user,other,-").events[0] == ("friend", "1", "2", 1)
