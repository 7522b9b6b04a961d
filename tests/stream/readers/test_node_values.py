"""Parts and weights from files and objects, in every layout and with every mistake."""

import numpy as np
import pytest

from coterie import InputError, partition_graph, score_partition
from coterie.tasks.partition_files import part_rows

PATH = [(1, 2), (2, 3), (3, 4)]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "values").write_bytes(text.encode())
        return tmp_path / "values"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "1\t0\n2\t0\n3\t1\n4\t1\n",
        "4 b\n3 b\n2 a\n1 a\n99 c\n",
        "\ufeffid,part\r\n1,east\r\n2,east\r\n3,west\r\n4,west",
        "cluster;node\n7;1\n7;2\n-1;3\n-1;4\n",
        ",id,part\n0,1,0\n1,2,0\n2,3,1\n3,4,1\n",
        "# by hand\n5\n5\n9\n9\n",
    ],
)
def test_any_labels_and_layout_score_alike(file, text):
    score = score_partition(PATH, file(text))
    assert (score.k, score.cut_edges, score.balance) == (2, 1, 1)


def test_weights_may_have_a_header_above_ids_that_are_text(file):
    weights = file("name;size\nann;1,5\nbob;0.50000000000000000000\n")
    assert (
        score_partition([("ann", "bob")], {"ann": 0, "bob": 1}, node_weights=weights).balance == 1.5
    )


def test_objects_score_alike():
    result = partition_graph(PATH, 2)
    for parts in (result, {"1": 0, 2: 0, 3: 1, 4: 1}, result.in_id_order()):
        assert score_partition(PATH, parts) == result.score
    assert score_partition(np.array(PATH) - 1, [0, 0, 1, 1]) == result.score


def test_our_rows_read_back_whatever_the_ids(file):
    result = partition_graph([("friend", "user", "#tag"), ("friend", "a, b", "%7")], 2)
    rows = file(b"".join(part_rows(result)).decode())
    assert score_partition([("friend", "user", "#tag"), ("friend", "a, b", "%7")], rows).cut == 0


def test_empty_parts_and_targets_count_in_the_balance():
    assert score_partition(PATH, [0, 0, 2, 2], k=4).balance == 2
    assert score_partition(PATH, [1, 0, 0, 0], targets=[3, 1]).balance == 1
    assert score_partition(PATH, [0, 0, 0, 1], node_weights=[1, 1, 0.25, 2.25]).balance == 1


@pytest.mark.parametrize(
    ("edges", "text", "cause"),
    [
        ([("a", "b")], "0\n1\n", "'a' is no row number"),
        ([(1, 2)], "0\n1\n1\n", "from 0 or from 1"),
        (PATH, "0\n1\n1\n", "no part for the node '4'"),
        (PATH, "1 0\n2 0\n3 1\n4 1\n2 1\n", "'2' two different values"),
        (PATH, "", "no rows"),
        (PATH, "1,0\n2,0\n,1\n", "line 3: the id is missing; expected ID VALUE"),
    ],
)
def test_unusable_parts_are_refused(file, edges, text, cause):
    with pytest.raises(InputError, match=cause):
        score_partition(edges, file(text))


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({1: 1, 2: 1, 3: 1}, "no weight for the node '4'"),
        ({1: 1, 2: 1, 3: 1, 4: 1, 5: 1}, "'5', which is not in the graph"),
        *(({1: 1, 2: bad, 3: 1, 4: 1}, "gives '2'") for bad in (-1, np.nan, np.inf, "heavy")),
    ],
)
def test_unusable_weights_are_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        partition_graph(PATH, 2, node_weights=weights)


def test_an_update_moves_only_what_it_must():
    first = partition_graph(PATH, 2)
    assert partition_graph([(0, 1), *PATH, (4, 5)], 2, start=first).moves == []
    assert partition_graph(PATH, 2, start={1: 0, 2: 0, 3: 1, 4: 2}).moves == [("4", 2, 1)]
    with pytest.raises(InputError, match="number its parts from 0"):
        partition_graph(PATH, 2, start={1: "east"})
    with pytest.raises(InputError, match="no node of this graph"):
        partition_graph(PATH, 2, start={"ann": 0})
