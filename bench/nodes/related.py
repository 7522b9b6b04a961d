"""Related nodes and node vectors, measured against the labels of real graphs, and on stores."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.process import Command, coterie_command, run_process
from coterie.bench.harness.workload import time_each
from coterie.bench.nodes.link_prediction import distinct_links
from coterie.inputs.labels import read_labels
from coterie.output.html import Table
from coterie.recommend.related.methods import METHODS, Params
from coterie.recommend.related.metrics import Labels
from coterie.recommend.related.query import RelatedQuery
from coterie.stream.errors import InputError
from coterie.stream.events.tsv import format_rows
from coterie.stream.generators.chung_lu import Communities
from coterie.stream.graph.source import GraphSource
from coterie.stream.runtime.optional import importing_extra
from coterie.stream.runtime.threads import thread_count
from coterie.tasks.related import open_for_walks

Announce = Callable[[str], object]

SEEDS = 5
_SHOWN_RANKS = 1, 5, 10, 20, 30, 40, 50
_EDGES_A_NODE = 14
_QUERIES = 101


@dataclass(frozen=True)
class Precision:
    method: str
    precision: list[float]  # at each rank, the mean over the queries
    separation: float


@dataclass(frozen=True)
class Classified:
    tool: str
    macro_f1: float
    micro_f1: float
    seconds: float


@dataclass(frozen=True)
class Scaled:
    edges: int
    method: str
    seconds: float


def measure_methods(
    graph: Path, labels: Path, features: Path | None, draws: int, seed: int, announce: Announce
) -> Iterator[Precision]:
    """Each method on the same `draws` sets of five seeds from each label."""
    with open_for_walks(graph) as source:
        known = _labels(labels, source)
        queries = _draw_seeds(known, draws, seed)
        for name, method in METHODS.items():
            if method.takes_features and features is None:
                continue
            announce(f"Measuring {name}")
            params = Params(features=features if method.takes_features else None)
            asked = (RelatedQuery(map(source.names.at, x), 50, name, params) for x in queries)
            found = [x for one in asked if (x := one.answer(source, known).measures)]
            precision = np.mean([x.precision for x in found], axis=0).tolist()
            yield Precision(name, precision, float(np.mean([x.separation or 0 for x in found])))


def classify_vectors(
    graph: Path, labels: Path, peer: Path | None, seed: int, announce: Announce
) -> Iterator[Classified]:
    """Time `coterie embed`, and the pecanpy command if given, from one file to word2vec text."""
    with open_for_walks(graph) as source:
        known = _labels(labels, source)
    with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
        edges, output = Path(folder, "edges.tsv"), Path(folder, "vectors.txt")
        edges.write_bytes(format_rows(*distinct_links(graph).T))
        commands: dict[str, Command] = {"coterie": coterie_command("embed", edges, "-o", output)}
        run_process([*commands["coterie"], "--walks", "1", "--steps", "1"])  # compiles
        if peer is not None:
            mode = "--mode", "FirstOrderUnweighted", "--workers", str(thread_count())
            commands["pecanpy"] = [peer, "--input", edges, "--output", output, *mode]
        for tool, command in commands.items():
            announce(f"Embedding with {tool}")
            seconds, rows = run_process(command).seconds, np.loadtxt(output, skiprows=1, ndmin=2)
            vectors = np.zeros((known.size, rows.shape[1] - 1))
            vectors[rows[:, 0].astype(int)] = rows[:, 1:]
            yield Classified(tool, *half_labelled_f1(vectors, known, seed), seconds)


def half_labelled_f1(vectors: np.ndarray, labels: Labels, seed: int) -> tuple[float, float]:
    """Macro and Micro-F1, each the mean over five random halves of the labelled nodes."""
    nodes, rows = np.unique(labels.nodes, return_inverse=True)
    truth = np.zeros((len(nodes), labels.codes.max() + 1), np.bool_)
    truth[rows, labels.codes] = True
    random = np.random.default_rng(seed)
    halves = (np.array_split(random.permutation(len(nodes)), 2) for _ in range(5))
    macro, micro = np.mean([f1_scores(vectors[nodes], truth, *x) for x in halves], axis=0)
    return float(macro), float(micro)


def f1_scores(
    vectors: np.ndarray, truth: np.ndarray, train: np.ndarray, test: np.ndarray
) -> tuple[float, float]:
    """One logistic regression for each label; a test node is given as many labels as it has."""
    with importing_extra("peers"):
        from sklearn.linear_model import LogisticRegression
        from sklearn.metrics import f1_score
    odds = np.full((len(test), truth.shape[1]), -np.inf)
    for label in np.flatnonzero(truth[train].any(axis=0) & ~truth[train].all(axis=0)):
        model = LogisticRegression(solver="liblinear").fit(vectors[train], truth[train, label])
        odds[:, label] = model.decision_function(vectors[test])
    chosen = (-odds).argsort(axis=1).argsort(axis=1) < truth[test].sum(axis=1, keepdims=True)
    macro, micro = (
        f1_score(truth[test], chosen, average=x, zero_division=0) for x in ("macro", "micro")
    )
    return macro, micro


def time_stores(sizes: Sequence[int], seed: int, announce: Announce) -> Iterator[Scaled]:
    """The median query from five random seeds, on an open store of each number of edges."""
    for edges in sizes:
        announce(f"Storing {edges:,} edges")
        graph = Communities(max(edges // _EDGES_A_NODE, 100), edges)
        with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
            file = Path(folder, "edges.tsv")
            with file.open("wb") as lines:
                lines.writelines(graph.lines())
            with Coterie.open(Path(folder, "store")) as store:
                store.ingest(file, refresh=False)
                queries = seeds_in(graph, seed)
                for name in (name for name, method in METHODS.items() if method.local):
                    cost = time_each(partial(store.related, method=name), queries)
                    yield Scaled(edges, name, cost.seconds)


def seeds_in(graph: Communities, seed: int = 0) -> list[list[int]]:
    """Queries of five nodes that have edges."""
    ends = np.unique(next(iter(graph.blocks())))
    return np.random.default_rng(seed).choice(ends, (_QUERIES, SEEDS)).tolist()


def precision_table(results: Sequence[Precision]) -> Table:
    first = np.array(results[0].precision)
    ranks = [rank for rank in _SHOWN_RANKS if rank <= len(first)]
    numeric = [*(f"P@{rank}" for rank in ranks), "Mean", "Mean over ppr's", "Separation"]
    rows = [
        [
            x.method,
            *(f"{x.precision[rank - 1]:.3f}" for rank in ranks),
            f"{np.mean(x.precision):.3f}",
            f"{np.mean(x.precision) / first.mean():.3f}" if first.any() else "",
            f"{x.separation:.3f}",
        ]
        for x in results
    ]
    return Table("Precision from five seeds of one label", ["Method", *numeric], rows, numeric)


def classified_table(results: Sequence[Classified]) -> Table:
    numeric = ["Macro-F1", "Micro-F1", "Seconds"]
    rows = [[x.tool, f"{x.macro_f1:.4f}", f"{x.micro_f1:.4f}", f"{x.seconds:.1f}"] for x in results]
    return Table("Labels predicted from vectors", ["Tool", *numeric], rows, numeric)


def scaled_table(results: Sequence[Scaled]) -> Table:
    firsts = {x.method: x.seconds for x in reversed(results)}
    numeric = ["Edges", "Milliseconds", "Over the first"]
    rows = [
        [x.method, str(x.edges), f"{x.seconds * 1000:.2f}", f"{x.seconds / firsts[x.method]:.2f}"]
        for x in results
    ]
    return Table("One query on a store", ["Method", *numeric], rows, numeric)


def _labels(path: Path, source: GraphSource) -> Labels:
    labels = read_labels(path, source)
    if labels is None or not len(labels.nodes):
        raise InputError(f"{path} labels no node of the graph; give rows of id and label")
    return labels


def _draw_seeds(labels: Labels, draws: int, seed: int) -> list[np.ndarray]:
    random = np.random.default_rng(seed)
    topics = (np.unique(labels.nodes[labels.codes == code]) for code in np.unique(labels.codes))
    large = [nodes for nodes in topics if len(nodes) > SEEDS]
    if not large:
        raise InputError(f"no label has more than {SEEDS} nodes; give a larger graph")
    return [random.choice(nodes, SEEDS, replace=False) for nodes in large for _ in range(draws)]
