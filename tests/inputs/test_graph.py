"""What the functions on graphs are given is used, refused or warned of, and never just ignored."""

import networkx as nx
import numpy as np
import pytest

import coterie
from coterie import UsageError
from coterie.stream.errors import InputWarning

SQUARE = [(0, 1, 1), (1, 2, 9), (2, 3, 1), (3, 0, 9)]
WIDE = b"0 1 7\n1 2 7\n2 3 7\n"


@pytest.mark.parametrize("form", [list, np.array])
def test_a_third_value_weighs_the_edge(form):
    assert coterie.partition_graph(form(SQUARE), 2).score.cut_weight == 2
    assert coterie.score_partition(form(SQUARE), [0, 0, 1, 1]).cut_weight == 18
    assert coterie.related(form(SQUARE), [0])[0].id == "3"
    assert coterie.centrality(form(SQUARE[:2])).top()[1][0] == "2"


@pytest.mark.parametrize(
    "call",
    [
        lambda: coterie.partition_graph(WIDE, 2),
        lambda: coterie.score_partition(WIDE, [0, 0, 1, 1]),
        lambda: coterie.summarize_graph(WIDE),
        lambda: coterie.centrality(WIDE),
        lambda: coterie.communities(WIDE, "bigclam", k=2),
        lambda: coterie.influence(WIDE, k=1),
        lambda: coterie.related(WIDE, [0]),
        lambda: coterie.embed(WIDE, 4),
        lambda: coterie.related(b"1 5 10 7\n1 6 20 7\n", [5], format="sessions"),
    ],
)
def test_a_readers_note_is_a_warning(call):
    with pytest.warns(InputWarning, match="ignored the columns after"):
        call()


@pytest.mark.parametrize(
    "line", ["partition - -k 2", "analyze - centrality", "related - --seeds 0"]
)
def test_a_command_tells_the_note_as_a_plain_line(command, line):
    told = command(*line.split(), stdin=WIDE.decode()).stderr.splitlines()
    assert sum(x.startswith("standard input: ignored the columns after") for x in told) == 1


@pytest.mark.parametrize("first", [0, 1])
def test_dgl_counts_from_0(command, tmp_path, first):
    triangles = np.array([(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (5, 6)]) + first
    edges = "".join(f"{a} {b}\n" for a, b in triangles)
    done = command(
        *["partition", "-", "-k", "2", "--output-format", "dgl", "-o", "dgl"], stdin=edges
    )
    lines = (tmp_path / "dgl/_N.txt").read_text().split()
    assert lines == [lines[0]] * (3 + first) + [lines[-1]] * 4 and lines[0] != lines[-1]
    assert ("node 0 was added" in done.stderr) == bool(first)


@pytest.mark.filterwarnings("ignore:no weight is over 1")
@pytest.mark.parametrize("method", ["cascade", "threshold"])
@pytest.mark.parametrize(("weight", "stray"), [(1, 0.5), (0.5, 2), (1, 1e300)])
def test_one_edge_does_not_switch_the_rule_of_influence(method, weight, stray):
    friends = [("friend", a, b, weight) for a, b in nx.barabasi_albert_graph(300, 3, 0).edges]
    before, after = (
        coterie.influence(friends + more, method, seeds=[0], runs=4000)
        for more in ([], [("trust", 298, 299, stray)])
    )
    assert before.probabilities == after.probabilities == "shares"
    assert after.spread == pytest.approx(before.spread, rel=0.15)


def test_weights_are_probabilities_on_request(command):
    line, edges = ["analyze", "-", "influence", "--seeds", "a"], "friend a b 0.25\n"
    assert "set probability to weights" in command(*line, stdin=edges).stderr
    assert "Spread: 1.2" in command(*line, "--probability", "weights", stdin=edges).stderr
    assert "weighs 3," in command(*line, "--probability", "weights", stdin="friend a b 3").stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("partition edges -k 2 --method hash --preset strong", "hash takes no preset"),
        ("partition edges -k 2 --method cst --seed 1", "cst takes no seed"),
        ("partition edges -k 2 --from edges --preset fast", "no presets"),
        ("partition edges -k 2 --node-type paper", "only DGL"),
        ("partition edges -k 2 --output-format metis --json", "give the METIS lines a file"),
        ("partition store -k 2 --kind trust", "no kind or columns"),
        ("score store edges --columns user,other", "no kind or columns"),
        ("analyze edges centrality --seed 1", "nothing at random"),
        ("analyze edges summary --no-random --seed 1", "nothing at random"),
        ("analyze edges communities --method girvan-newman --seed 1", "nothing at random"),
        ("analyze edges communities --strongest", "bigclam"),
        ("analyze edges influence --probability often", "the word weights"),
        ("related edges --seeds 0 --text-model other", "give the text"),
        ("classify edges --labels edges --text-model other", "give the text"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(command, tmp_path, line, cause):
    (tmp_path / "edges").write_text("0 1\n1 0\n")
    coterie.Coterie.open(tmp_path / "store").close()
    done = command(*line.split())
    assert done.returncode == 2 and cause in done.stderr


def test_embed_refuses_the_settings_of_other_methods():
    with pytest.raises(UsageError, match="no setting damping"):
        coterie.embed(SQUARE, damping=0.5)
