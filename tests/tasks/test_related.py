"""Related nodes and vectors as users ask for them: in Python, by command and over HTTP."""

import io
import json
from urllib.parse import unquote

import httpx
import networkx as nx
import numpy as np
import pytest
from typer.testing import CliRunner

import coterie
from coterie import Coterie, InputError, UsageError
from coterie.bench.harness.daemon import DaemonProcess
from coterie.cli.main import app
from coterie.recommend.related.methods import METHODS
from coterie.stream.runtime.progress import quietly
from coterie.tasks.related import open_for_walks, source_options

PLAIN = [name for name, method in METHODS.items() if not method.takes_features]
CLIQUES = [("friend", *edge) for edge in nx.ring_of_cliques(4, 8).edges]
LOG = [("s", "home", 1), ("t", "home", 5), ("s", "pay", 3), ("s", "cart", 2), ("t", "home", 6)]
LOG += [("t", "help", 7), ("u", "home", 1), ("u", "cart", 1)]
MOVES = {("home", "cart"): 2 / 3, ("home", "help"): 1 / 3, ("cart", "pay"): 1}


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)


def write(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def moves_in(log, columns=None):
    with open_for_walks(
        log, source_options({"columns": columns, "format": "sessions"}, quietly)
    ) as source:
        graph, name = source.graph, source.names.at
        return {
            (name(node), name(graph.neighbors[at])): graph.weights[at]
            for node, start in enumerate(graph.starts)
            for at in range(start, start + graph.degrees[node])
        }


@pytest.mark.parametrize("method", PLAIN)
def test_a_file_and_a_store_agree_on_the_seeds_clique(method, tmp_path):
    from_file = coterie.related(CLIQUES, [3, 4], 20, method=method)
    with Coterie.open(tmp_path) as store:
        store.ingest(CLIQUES, refresh=False)
        assert store.related(["4", 3, 4], 20, method=method) == from_file
        assert coterie.related(tmp_path, [3, 4], 20, method=method) == from_file
    assert {node.id for node in from_file[:6]} == set("012567")
    scores = [node.score for node in from_file]
    assert len(scores) == 20 and scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("method", PLAIN)
def test_seeds_the_forgotten_and_the_blocked_are_never_given(method, tmp_path):
    events = [*CLIQUES, ("block", 5, 3), ("block", 4, 6), ("forget", 7), ("user", "lone")]
    with Coterie.open(tmp_path) as store:
        store.ingest(events, refresh=False)
        found = {node.id for node in store.related([3, 4], 99, method=method)}
        assert found == set(map(str, range(32))) - set("34567")
        assert store.related("lone", method=method) == []
        with pytest.raises(InputError, match="no node '7', 'x'"):
            store.related([3, 7, "x"], method=method)
        store.add("unblock", 5, 3)
        assert "5" in {node.id for node in store.related([3, 4], method=method)}
    blocked = coterie.related([*CLIQUES, ("block", 5, 3)], 3, method=method)
    assert "5" not in {node.id for node in blocked}


@pytest.mark.parametrize("method", ["ppr", "pfpf"])
def test_no_walk_goes_through_the_blocked_or_along_distrust(method, tmp_path):
    events = [("friend", "a", "b"), ("friend", "b", "c"), ("block", "b", "a"), ("friend", "a", "d")]
    found = coterie.related([*events, ("trust", "a", "e", -1)], "a", method=method)
    assert [node.id for node in found] == ["d"]
    with Coterie.open(tmp_path) as store:
        store.add("user", "a")
        assert store.related("a", method=method) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "best"}, "use one of ppr"),
        ({"p": 0}, "p is 0"),
        ({"q": float("nan")}, "q is nan"),
        ({"walks": 2.5}, "whole number"),
        ({"alpha": 1}, "unknown setting"),
        ({"features": "x"}, "reads no features"),
        ({"walks": 5}, "ppr has no setting walks"),
        ({"n": 0}, "n is 0"),
        ({"seeds": []}, "0 seeds"),
        ({"seeds": range(1000), "method": "pfpf", "walks": 10_000}, "fewer seeds"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(UsageError, match=words):
        coterie.related([(node, 0) for node in range(1000)], **({"seeds": [1]} | options))


@pytest.mark.parametrize("header", [[], [("session", "page", "time")], [("user", "item", "time")]])
@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_a_log_becomes_the_probabilities_of_moves(header, separator, tmp_path):
    assert moves_in(write(tmp_path / "log", header + LOG, separator)) == pytest.approx(MOVES)


def test_a_log_may_have_other_columns_and_dates(tmp_path):
    rows = [(f"2024-01-0{time}T10:00:00Z", "ann", page, session) for session, page, time in LOG]
    file = write(tmp_path / "log", [("timestamp", "user", "url", "session_id"), *rows], ",")
    assert moves_in(file) == pytest.approx(MOVES)
    piped = io.BytesIO(write(tmp_path / "bare", rows).read_bytes())
    assert moves_in(piped, columns="time,-,page,session") == pytest.approx(MOVES)
    assert moves_in(file.read_bytes()) == pytest.approx(MOVES)
    numbered = write(tmp_path / "ids", [("page", "session", "time"), (5, 1, 1), (6, 1, 2)])
    assert moves_in(numbered) == {("5", "6"): 1}


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (b"", "no page views"),
        (b"s a 1\ns b 2\ns c soon\n", "line 3"),
        (b"s,a,1\ns,b,2\ns,,3\n", "line 3: the page is missing; expected SESSION PAGE TIME"),
        ([("s", "a", 1), (None, "b", 2)], "line 2: the session is missing"),
        (b"s a\ns b\n", "no time"),
    ],
)
def test_a_bad_log_is_refused(log, words):
    with pytest.raises(InputError, match=words):
        moves_in(log)


def test_the_command_gives_rows_and_measures(tmp_path):
    edges = write(tmp_path / "edges", [*CLIQUES, ("friend", "x,y", 2)])
    labels = write(tmp_path / "labels", [(node, node // 8) for node in range(32)])
    arguments = "related", edges, "--seeds", '3, "x,y"', "--seeds", 4, "-n", 6, "--labels", labels
    rows, answer = run(*arguments), json.loads(run(*arguments, "--json").stdout)
    assert [x.split("\t")[0] for x in rows.stdout.splitlines()] == [
        x["id"] for x in answer["related"]
    ]
    assert answer["seeds"] == ["3", "x,y", "4"] and answer["measures"]["relevant"] == 6
    assert answer["measures"]["precision"][5:7] == [1, 6 / 7]
    assert "1.00 at 5, 0.60 at 10" in rows.stderr and "separation: " in rows.stderr
    log = write(tmp_path / "log", LOG).read_text()
    followed = run("related", "-", "--format", "sessions", "--seeds", "cart", stdin=log)
    assert [row.split("\t")[0] for row in followed.stdout.splitlines()] == ["pay"]


@pytest.mark.parametrize("odd", ["5%20é", "New York 5%20"])
def test_embed_writes_word2vec_text_that_repeats(odd, tmp_path):
    events = [*CLIQUES, ("user", "lone"), ("friend", odd, 2), ("forget", 9)]
    edges, output = write(tmp_path / "edges", events), tmp_path / "vectors"
    told = run("embed", edges, "-o", output, "--dimensions", 5, "--seed", 3).stderr
    assert output.read_text() == run("embed", edges, "--dimensions", 5, "--seed", 3).stdout
    header, *rows = (line.split(" ") for line in output.read_text().splitlines())
    embedding = coterie.embed(events, 5, seed=3)
    assert header == ["33", "5"] and ("%25" in told) == (" " in odd)
    assert [unquote(row[0]) if " " in odd else row[0] for row in rows] == embedding.ids
    assert np.allclose(np.array([row[1:] for row in rows], float), embedding.vectors, rtol=1e-5)
    assert not embedding.vectors[embedding.ids.index("lone")].any()
    with pytest.raises(UsageError, match="overwritten"):
        run("embed", edges, "-o", edges)


def test_the_daemon_answers_as_the_store_does(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest([*CLIQUES, ("friend", "null", 3), ("friend", "a,b", 3)], refresh=False)
        seeds = ["null", "a,b", "4"]
        expected = {x: store.related(seeds, 9, method=x).to_json() for x in ("ppr", "pfpf")}
    with DaemonProcess(tmp_path, "--no-refresh") as daemon, httpx.Client(trust_env=False) as client:
        daemon.wait_until_ready()

        def get(**query):
            return client.get(f"{daemon.url}/api/related", params=query)

        for method, answer in expected.items():
            assert get(seeds=seeds, n=9, method=method).json() == answer
        by_url = run("related", daemon.url, "--seeds", 'null,"a,b",4', "-n", 9, "--json")
        assert json.loads(by_url.stdout) == expected["ppr"]
        unknown = get(seeds="nobody")
        assert unknown.status_code == 404 and "'nobody'" in unknown.json()["error"]
        for query in ({}, {"seeds": 3, "method": "node2vec"}, {"seeds": list(range(101))}):
            assert get(**query).status_code == 400
