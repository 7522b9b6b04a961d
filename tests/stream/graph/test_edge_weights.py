"""One stray weight, present or removed, changes nothing about the other edges."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie import Coterie, partition_graph, related
from coterie.stream.graph.edge_weights import count_exponents, mean_weight, weight_scale
from coterie.stream.graph.from_edges import EdgeSorter
from coterie.stream.runtime.scratch import Scratch

RING = [("friend", at, (at + 1) % 12, 1 if at % 6 == 2 else 50) for at in range(12)]


@given(st.lists(st.floats(1e-300, 1e300), min_size=1, max_size=9))
def test_the_scale_makes_the_median_ordinary(weights):
    median = sorted(weights)[(len(weights) - 1) // 2]
    scale = weight_scale(count_exponents(np.array(weights)))
    assert scale == 1 if 2**-19 <= median < 2**40 else 1 <= median * scale < 2


@given(st.lists(st.floats(0.01, 1e9), min_size=2, max_size=50))
def test_the_mean_weight_counts_the_heaviest_as_the_next(weights):
    sorter, nodes = EdgeSorter(Scratch(1 << 30)), np.arange(len(weights), dtype=np.int32)
    sorter.add(nodes, nodes + 1, np.array(weights))
    naive = np.minimum(weights, sorted(weights)[-2]).mean()
    assert mean_weight(sorter.graph(len(weights) + 1, 1.0)) == pytest.approx(naive, rel=1 / 16)


@pytest.mark.parametrize("stray", [1.7e9, 1e300])
def test_a_stray_weight_leaves_the_rest_of_a_file_alone(stray):
    strayed = [*RING, ("friend", 0, 1, stray)]
    assert partition_graph(strayed, 2).score.cut_weight == 2
    apart = [*RING, ("friend", "a", "b", stray)]
    assert related(apart, [3]).to_json() == related(RING, [3]).to_json()


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_store_is_scaled_by_the_links_that_it_has_now(tmp_path, unit):
    with Coterie.open(tmp_path) as store:
        store.ingest([(*event[:3], event[3] * unit) for event in RING], refresh=False)
        for event in (("friend", 0, 11, 1e300), ("friend", 0, 11, 50 * unit)):
            store.add(*event)
            assert partition_graph(tmp_path, 2).score.cut_weight == pytest.approx(2 * unit)


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_the_spanning_tree_is_cut_alike_at_any_scale(unit):
    scaled = [(*event[:3], event[3] * unit) for event in RING]
    cuts = [partition_graph(x, 3, method="cst").parts.tolist() for x in (RING, scaled)]
    assert cuts[0] == cuts[1]


def test_a_stray_weight_does_not_pin_an_update():
    cliques = [(a, b, 1) for a in range(40) for b in range(a) if a // 20 == b // 20]
    wrong = {node: (node // 20) ^ (node in (5, 25)) for node in range(40)}
    moved = partition_graph([*cliques, (0, 1, 1e15)], 2, start=wrong).moves
    assert {move.id for move in moved} == {"5", "25"}
