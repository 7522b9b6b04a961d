"""Python objects pass the same checks as files."""

from datetime import datetime

import networkx
import numpy as np
import pandas
import polars
import pyarrow
import pytest
from scipy import sparse

from coterie.stream.errors import UsageError

FRAMES = [pandas.DataFrame, polars.DataFrame, pyarrow.table]


def test_tuples_and_dicts(read):
    events = [
        ("rate", "ann", 42, 5),
        {"type": "rate", "user": np.int64(7), "item": "42", "value": "4.5", "time": 60},
        ["visit", -1, 10**19, datetime(1970, 1, 2)],
        {"type": "item", "item": 42.0, "categories": ["a", "b\tc"]},
    ]
    reading = read(iter(events))
    assert reading.events == [
        ("rate", "ann", "42", 5),
        ("rate", "7", "42", 4.5, 60),
        ("visit", "-1", str(10**19), 86400),
        ("item", "42", None, "a|b c"),
    ]
    assert reading.items == ["42", str(10**19)]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (("frend", "a", "b"), "event's word"),
        ({"user": "a"}, "event's word"),
        (("friend", "a", None), "missing"),
        (("friend", "a", ""), "missing"),
        (("friend", "a", " b"), "blank"),
        (("friend", "a", "b\n"), "control"),
        (("friend", "a", "\ud800"), "UTF-8"),
        (("friend", "a", 1.5), "whole number"),
        (("friend", "a", "b", float("nan")), "finite"),
        (("user", "a", "b"), "too many"),
    ],
)
def test_bad_events(read, event, cause):
    reading = read([event])
    assert cause in reading.rejected[0].reason
    assert reading.users == []


def test_rows_without_their_word(read):
    assert read([(1, 2), ("user", "b")]).events[1] == ("friend", "user", "b", 1)
    assert read([("a", "b", 5, 9)], kind="rate").events == [("rate", "a", "b", 5, 9)]
    assert read(["ann", 7], kind="user").users == ["ann", "7"]
    assert "ignored" in read([(1, 2, 3, 4)]).notes[0]


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, np.float32, str, bytes, object])
def test_arrays(read, dtype):
    array = np.array([[1, 42], [42, 0]]).astype(dtype)
    assert read(array).events == [("friend", "1", "42", 1), ("friend", "42", "0", 1)]


def test_arrays_of_any_integers_and_length(read):
    assert read(np.array([[-1, 2**63 - 1]])).users == ["-1", str(2**63 - 1)]
    array = np.arange(150_000.0).reshape(-1, 3)
    array[40_000, 2] = np.inf
    reading = read(array, kind="rate")
    assert reading.events[-1] == ("rate", "149997", "149998", 149999)
    assert [rejected.line for rejected in reading.rejected] == [40_001]


@pytest.mark.parametrize("shape", [(2, 100), (9, 9), (5,), (2, 2, 2)])
def test_arrays_that_are_no_edge_lists(read, shape):
    reading = read(np.ones(shape, int))
    assert reading.error
    assert reading.events == []


@pytest.mark.parametrize("frame", FRAMES)
def test_data_frames(read, frame):
    columns = {
        "rating": [4.5, 3.0, None, 1.0],
        "movieId": [10, 11, 12, 13],
        "userId": ["zoë", "007", "cy", None],
        "timestamp": [datetime(1970, 1, 2), None, None, None],
    }
    reading = read(frame(columns), kind="rate")
    assert reading.events == [("rate", "zoë", "10", 4.5, 86400), ("rate", "007", "11", 3)]
    assert [rejected.line for rejected in reading.rejected] == [3, 4]
    assert "--kind rate" in read(frame(columns)).error
    assert read(frame({"a": ["x"], "b": ["y"]})).events == [("friend", "x", "y", 1)]


@pytest.mark.parametrize("frame", FRAMES)
def test_data_frames_of_mixed_events(read, frame):
    columns = {"type": ["user", "friend"], "user": ["a", "a"], "other": [None, "b"]}
    assert read(frame(columns)).events == [("user", "a"), ("friend", "a", "b", 1)]


def test_sparse_matrices(read):
    matrix = sparse.coo_array(([-2.0, 0.0], ([0, 1], [2, 2])), shape=(4, 4))
    reading = read(matrix)
    assert (reading.users, reading.events[4:]) == (list("0123"), [("friend", "0", "2", 2)])
    wide = sparse.csr_matrix([[0, 0, 5]])
    assert read(wide, kind="rate").events[1:] == [("rate", "0", "2", 5)]
    assert "square" in read(wide).error


def test_networkx_graphs(read):
    graph = networkx.Graph([("user", 1, {"weight": 0.5}), (1, (2, 3))])
    graph.add_node("alone")
    reading = read(graph)
    assert reading.users == ["user", "1", "(2, 3)", "alone"]
    assert reading.events[4:] == [("friend", "user", "1", 0.5), ("friend", "1", "(2, 3)", 1)]


def test_other_objects_are_refused(read):
    with pytest.raises(UsageError):
        read(42)
