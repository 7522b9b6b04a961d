"""Analysis beside NetworkX and exact enumeration, and its floors on real graphs."""

import itertools
import json
import sys

import numpy as np
import pytest

import coterie
from coterie import Coterie, CoterieError, InputError, UsageError

nx = pytest.importorskip("networkx")

TRUST = [("b", "a", 0.6), ("c", "a", 0.3), ("c", "b", 0.5), ("d", "c", 0.7), ("a", "d", 0.2)]
TRUST += [("d", "b", 0.25), ("e", "d", 0.9)]


def events(graph):
    word = "trust" if graph.is_directed() else "friend"
    edges = [(word, str(a), str(b), w) for a, b, w in graph.edges(data="weight", default=1)]
    return [("user", str(node)) for node in graph] + edges


def scattered(seed, directed=False):
    """Several components, with isolated nodes, and dead ends if directed."""
    chunks = [nx.gnm_random_graph(n, m, seed, directed) for n, m in ((30, 60), (12, 11), (3, 0))]
    graph = nx.disjoint_union_all(chunks)
    for edge, weight in zip(graph.edges, itertools.cycle((1, 2.5, 0.5))):
        graph.edges[edge]["weight"] = weight
    return graph


@pytest.mark.parametrize("graph", [*map(scattered, range(5)), nx.cycle_graph(9), nx.empty_graph(1)])
def test_the_summary_agrees_with_networkx(graph):
    found = coterie.summarize_graph(events(graph))
    chunks = [graph.subgraph(nodes) for nodes in nx.connected_components(graph)]
    assert (found.nodes, found.edges, found.components) == (len(graph), graph.size(), len(chunks))
    assert found.diameter == found.diameter_at_most == max(map(nx.diameter, chunks))
    assert found.mean_clustering == pytest.approx(nx.average_clustering(graph))
    assert found.transitivity == pytest.approx(nx.transitivity(graph))
    histogram = nx.degree_histogram(graph)
    assert found.degree_distribution == {degree: n for degree, n in enumerate(histogram) if n}
    assert found.random["erdos_renyi"].edges == found.edges
    assert found.random["configuration_model"].isolated >= found.isolated


@pytest.mark.parametrize("count", [6, 7])
def test_a_complete_graph_is_its_own_random_graph(count):
    found = coterie.summarize_graph(events(nx.complete_graph(count)))
    assert found.random["erdos_renyi"].degree_distribution == {count - 1: count}
    assert found.random["configuration_model"].max_degree < count


def pagerank(graph):
    return nx.pagerank(graph, tol=1e-12, max_iter=1000)


ORACLES = {
    "pagerank": pagerank,
    "degree": lambda graph: dict(graph.degree),
    "closeness": nx.closeness_centrality,
    "betweenness": nx.betweenness_centrality,
    "eigenvector": lambda graph: nx.eigenvector_centrality(graph, 10_000, 1e-12, weight="weight"),
    "clustering": nx.clustering,
}


@pytest.mark.parametrize("method", ORACLES)
def test_centrality_agrees_with_networkx(method):
    for graph in (*map(scattered, range(3)), nx.barabasi_albert_graph(250, 2, 0)):
        found = coterie.centrality(events(graph), method)
        assert found.scores == pytest.approx(list(ORACLES[method](graph).values()), abs=1e-6)
        assert found.samples is None


def test_pagerank_follows_trust_and_spreads_dead_ends():
    graph = scattered(0, directed=True)
    assert any(graph.in_degree[node] and not graph.out_degree[node] for node in graph)
    found = coterie.centrality([*events(graph), ("trust", "0", "44", -1)])
    assert found.scores == pytest.approx(list(pagerank(graph).values()), abs=1e-7)


@pytest.mark.parametrize("method", ["closeness", "betweenness"])
def test_estimates_are_labelled_and_near(method):
    graph = nx.disjoint_union(nx.barabasi_albert_graph(400, 2, 0), nx.path_graph(3))
    exact, rough = (coterie.centrality(events(graph), method, samples=x) for x in (None, 150))
    assert rough.samples == 150
    assert np.linalg.norm(rough.scores - exact.scores) < 0.15 * np.linalg.norm(exact.scores)


def test_betweenness_holds_where_counts_of_paths_would_overflow():
    """A chain of diamonds doubles them at each step, and a plain path joins its ends."""
    edges = [(f"d{x + end}", f"{side}{x}") for x in range(1100) for side in "lr" for end in (0, 1)]
    edges += itertools.pairwise(["d0", *(f"p{x}" for x in range(2200)), "d1100"])
    scores = coterie.centrality(edges, "betweenness").scores
    assert 0.09 < scores.min() < scores.max() < 0.31


def as_sets(groups):
    return {frozenset(map(int, group)) for group in groups}


@pytest.mark.parametrize("method", ["leiden", "louvain", "girvan-newman", "bigclam"])
def test_communities_are_found_and_measured(method):
    pytest.importorskip("networkit")
    graph = nx.ring_of_cliques(4, 7)
    k = 4 if method == "bigclam" else None
    found = coterie.communities(events(graph), method, k=k, truth={x: x // 7 for x in graph})
    assert as_sets(found.groups()) == as_sets(range(at, at + 7) for at in range(0, 28, 7))
    assert (found.measures["f1"], found.measures["nmi"]) == pytest.approx((1, 1))
    graph = scattered(0)
    found = coterie.communities(events(graph), method)
    parts = [np.flatnonzero(found.parts == part) for part in set(found.parts)]
    assert found.measures["modularity"] == pytest.approx(nx.community.modularity(graph, parts))
    assert coterie.communities([("user", "a")], method).groups() == [["a"]]


def test_girvan_newman_splits_as_networkx_does():
    pytest.importorskip("networkit")
    graph = nx.Graph(nx.karate_club_graph().edges)
    for k, split in zip((2, 3, 4), nx.community.girvan_newman(graph), strict=False):
        found = coterie.communities(events(graph), "girvan-newman", k=k)
        assert as_sets(found.groups()) == as_sets(split)


@pytest.mark.parametrize("k", [10, None])
def test_bigclam_recovers_planted_overlaps(k, tmp_path):
    random = np.random.default_rng(0)
    groups = [random.choice(1000, size, replace=False) for size in range(80, 180, 10)]
    pairs = np.array([pair for group in groups for pair in itertools.combinations(group, 2)])
    edges = np.vstack(
        [pairs[random.random(len(pairs)) < 0.15], random.integers(1000, size=(500, 2))]
    )
    rows = (f"{node}\t{label}\n" for label, group in enumerate(groups) for node in group)
    (tmp_path / "truth").write_text("".join(rows))
    found = coterie.communities(edges, "bigclam", k=k, truth=tmp_path / "truth")
    ours, true = as_sets(found.groups()), as_sets(groups)
    f1 = np.array([[2 * len(a & b) / (len(a) + len(b)) for a in ours] for b in true])
    mean = (f1.max(axis=0).mean() + f1.max(axis=1).mean()) / 2
    print(f"F1 over all nodes: {mean:.3f}")
    assert min(mean, found.measures["f1"]) >= 0.8
    (tmp_path / "all.cmty").write_text("\n".join(" ".join(map(str, x)) for x in groups))
    again = coterie.communities(edges, "bigclam", k=k, truth=tmp_path / "all.cmty")
    assert again.measures == pytest.approx(found.measures)


def exact_spread(method, chances, seeds):
    """Over every outcome: each edge is live or not; under thresholds, at most one into a node."""
    if method == "cascade":
        choices = [[([(b, a)], p), ([], 1 - p)] for a, b, p in chances]
    else:
        rows = [[([(b, a)], p) for a, b, p in chances if a == node] for node in "abcde"]
        choices = [[*row, ([], 1 - sum(p for _, p in row))] for row in rows]
    total = 0
    for outcome in itertools.product(*choices):
        live = nx.DiGraph([("start", x) for x in seeds] + [x for kept, _ in outcome for x in kept])
        total += np.prod([p for _, p in outcome]) * len(nx.descendants(live, "start"))
    return total


@pytest.mark.parametrize("method", ["cascade", "threshold"])
@pytest.mark.parametrize("rule", ["weights", "shares", "uniform"])
def test_spread_matches_exact_enumeration(method, rule):
    given = {a: sum(w for x, _, w in TRUST if x == a) for a, _, _ in TRUST}
    chances = [
        (a, b, {"weights": w, "shares": w / given[a], "uniform": 0.4}[rule]) for a, b, w in TRUST
    ]
    source = [("trust", a, b, w * (10 if rule == "shares" else 1)) for a, b, w in TRUST]
    options = {"runs": 20_000, "probability": {"uniform": 0.4, "weights": rule}.get(rule)}
    for seeds in ("a", "c", "be"):
        found = coterie.influence(source, method, seeds=list(seeds), **options)
        assert found.probabilities == rule
        exact = exact_spread(method, chances, seeds)
        assert found.spread == pytest.approx(exact, abs=4 * found.standard_error + 1e-6)
    chosen = coterie.influence(source, method, k=2, **options).seeds
    for size in (1, 2):
        rivals = (exact_spread(method, chances, [*chosen[: size - 1], x]) for x in "abcde")
        assert exact_spread(method, chances, chosen[:size]) > max(rivals) - 0.02


def test_results_do_not_depend_on_threads(monkeypatch):
    found = []
    for threads in "13":
        monkeypatch.setenv("COTERIE_THREADS", threads)
        found.append(coterie.influence(events(scattered(1)), k=3))
    assert found[0] == found[1]


def test_one_partition_of_a_store_and_its_live_score(tmp_path):
    with Coterie.open(tmp_path / "store") as store:
        store.ingest(events(nx.ring_of_cliques(2, 6)))
        store.refresh(partitions=2)
        partition = store.recommend("0").partition
    found = coterie.summarize_graph(tmp_path / "store", partition=partition)
    assert (found.nodes, found.edges) == (6, 15)
    live = coterie.communities(tmp_path / "store", "bigclam", truth=[0] * 6 + [1] * 6).live
    assert (live["communities"], live["f1"]) == (2, 1)
    with pytest.raises(InputError, match="no partition 99"):
        coterie.centrality(tmp_path / "store", partition=99)


def test_refusals_name_a_remedy(monkeypatch):
    edges = list(nx.complete_graph(300).edges)
    with pytest.raises(InputError, match=r"up to 1,000 edges.*leiden"):
        coterie.communities(edges, "girvan-newman")
    with pytest.raises(CoterieError, match=r"needs about 2\d\dM.*pagerank streams"):
        coterie.centrality(edges, "eigenvector", memory="233M")
    assert len(coterie.centrality(edges, memory="233M").scores) == 300
    with pytest.raises(UsageError, match="only a store"):
        coterie.centrality(edges, partition=0)
    with pytest.raises(InputError, match="'nobody' is not in the graph"):
        coterie.influence(edges, seeds=[1, "nobody"])
    monkeypatch.setitem(sys.modules, "networkit", None)
    monkeypatch.delitem(sys.modules, "coterie.analysis.networkit_adapter", raising=False)
    with pytest.raises(CoterieError, match=r"pip install 'coterie\[analysis\]'"):
        coterie.communities(edges)


def test_the_command(command, tmp_path):
    nx.write_edgelist(nx.barbell_graph(5, 0), tmp_path / "<b>", data=False)
    summary = json.loads(command("analyze", "<b>", "summary", "--json", "--report", "page").stdout)
    assert (summary["nodes"], summary["edges"], summary["diameter"]) == (10, 21, 3)
    page = (tmp_path / "page").read_text()
    assert "<svg" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert (
        command("analyze", "<b>", "centrality", "--method", "degree", "-n", "1").stdout == "4\t5\n"
    )
    parts = command("analyze", "<b>", "communities", "--method", "bigclam", "--strongest").stdout
    assert json.loads(command("score", "<b>", "-", "--json", stdin=parts).stdout)["cut_edges"] == 1
    spread = command("analyze", "<b>", "influence", "--seeds", "0", "--probability", "1", "--json")
    assert json.loads(spread.stdout)["spread"] == 10
    stray = command("analyze", "<b>", "summary", "-k", "2")
    assert stray.returncode == 2 and "No such option: -k" in stray.stderr


@pytest.mark.parametrize(
    "line",
    [
        "summary centrality --method degree -n 1 --kind friend",
        "-n 1 --kind friend summary --method=degree centrality",
        "--kind=friend -n1 --method degree -- summary centrality",
    ],
)
def test_options_may_stand_anywhere(command, tmp_path, line):
    (tmp_path / "summary").write_text("1 2\n2 3\n")
    assert command("analyze", *line.split()).stdout == "2\t2\n"


def test_each_analysis_has_its_own_help(command):
    shared, own = (command("analyze", "edges", *x, "--help").stdout for x in ([], ["centrality"]))
    assert "--memory" in shared and "influence" in shared and "--damping" not in shared
    assert "--damping" in own and "--truth" not in own


@pytest.mark.parametrize(("name", "floor"), [("facebook", 0.83), ("dblp", 0.82)])
def test_leiden_on_real_graphs(data, name, floor):
    pytest.importorskip("networkit")
    found = coterie.communities(data / "graphs" / f"{name}.edges.gz")
    assert found.measures["modularity"] >= floor


@pytest.mark.parametrize("method", ["cascade", "threshold"])
def test_chosen_seeds_beat_the_most_central_on_enron(data, method):
    enron = data / "graphs" / "enron.edges.gz"
    chosen = coterie.influence(enron, method, k=50, runs=2).seeds
    central = [
        [x for x, _ in coterie.centrality(enron, by).top(50)] for by in ("degree", "pagerank")
    ]
    ours, *theirs = (
        coterie.influence(enron, method, seeds=seeds, runs=500, seed=1).spread
        for seeds in (chosen, *central)
    )
    print(f"{method}: {ours:.0f} beside {theirs}")
    assert ours >= max(theirs)
