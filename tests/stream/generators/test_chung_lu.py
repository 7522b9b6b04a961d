import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie.stream.errors import UsageError
from coterie.stream.generators.chung_lu import Communities


def edges_of(graph):
    return np.concatenate([np.empty((0, 2), np.int32), *graph.blocks()])


@given(st.integers(2, 80), st.floats(0, 1), st.floats(0, 1), st.integers(0, 9))
def test_any_size_gives_exactly_its_edges_and_no_loops(nodes, density, mixing, seed):
    count = int(density * nodes * (nodes - 1) / 2)
    edges = edges_of(Communities(nodes, count, mixing, seed))
    assert len(edges) == count
    assert all(0 <= u < nodes and 0 <= v < nodes and u != v for u, v in edges.tolist())


def test_the_seed_decides_the_graph():
    graph = Communities(500, 3000, seed=1)
    assert np.array_equal(edges_of(graph), edges_of(graph))
    assert np.array_equal(edges_of(graph), edges_of(Communities(500, 3000, seed=1)))
    assert not np.array_equal(edges_of(graph), edges_of(Communities(500, 3000, seed=2)))
    assert b"".join(graph.lines()).decode() == "".join(f"{u}\t{v}\n" for u, v in edges_of(graph))


@pytest.mark.parametrize("mixing", [0.1, 0.25])
def test_the_planted_structure_is_there_but_hidden(mixing):
    graph = Communities(60_000, 800_000, mixing)
    edges = edges_of(graph)
    first, second = graph.membership[edges.T]
    assert np.mean(first != second) == pytest.approx(mixing, abs=0.02)
    degrees, sizes = np.bincount(edges.ravel()), np.bincount(graph.membership)
    assert degrees.max() > 10 * degrees.mean()
    assert sizes.max() > 5 * np.median(sizes)
    keys = np.sort(edges.min(axis=1).astype(np.int64) * graph.nodes + edges.max(axis=1))
    assert np.mean(np.diff(keys) == 0) < 0.04
    assert np.mean(first[1:] == first[:-1]) < 0.1
    assert np.mean(graph.membership[1:] == graph.membership[:-1]) < 0.1


@pytest.mark.parametrize("arguments", [(1, 0), (3, 4), (3, -1), (9, 9, 1.5), (9, 9, 0.5, -1)])
def test_impossible_graphs_are_refused(arguments):
    with pytest.raises(UsageError):
        Communities(*arguments)
