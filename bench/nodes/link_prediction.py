"""How many held-out links each link score finds, asked through the store as users ask it."""

import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.ranking_metrics import measure_ranking
from coterie.inputs.graph import open_graph
from coterie.output.html import Table
from coterie.recommend.people.scores import LINK_SCORES
from coterie.stream.errors import InputError, UsageError
from coterie.stream.generators.chung_lu import Communities
from coterie.stream.graph.matrices import to_scipy

BASELINE = "adamic-adar"
_PICKS = 10


@dataclass(frozen=True)
class Split:
    held_out: float = 0.2  # the share of links
    users: int = 3000  # the most that are asked about, of those with links on both sides
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.held_out < 1:
            raise UsageError(f"--held-out is {self.held_out}; give a share between 0 and 1")


@dataclass(frozen=True)
class Result:
    graph: str
    score: str
    users: int
    recall: float
    ndcg: float
    users_per_second: float


def measure_people(
    graphs: Sequence[Path | Communities], split: Split, announce: Callable[[str], object]
) -> Iterator[Result]:
    for graph in graphs:
        name = graph.name if isinstance(graph, Path) else "generated"
        announce(f"Measuring {name}")
        with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
            train, test = split_links(distinct_links(graph), split)
            if not len(test):
                raise InputError(f"{name} has too few links to hold any out; give a larger graph")
            with Coterie.open(Path(folder, "store")) as store:
                store.ingest(train, "friend")
                yield from _measure(store, name, _both_ways(train), test)


def split_links(links: np.ndarray, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The links to store, and rows of a sampled user and someone whose link to them is held out."""
    random = np.random.default_rng(split.seed)
    links = random.permutation(links)
    held, train = np.split(links, [round(split.held_out * len(links))])
    users, test = random.permutation(np.intersect1d(held, train))[: split.users], _both_ways(held)
    return train, test[np.isin(test[:, 0], users)]


def people_table(results: Sequence[Result]) -> Table:
    baselines = {x.graph: x.recall for x in results if x.score == BASELINE}
    numeric = ["Users", "Recall@10", "Over Adamic-Adar", "NDCG@10", "Users a second"]
    rows = [
        [
            x.graph,
            x.score,
            str(x.users),
            f"{x.recall:.4f}",
            f"{x.recall / baselines[x.graph]:.3f}" if baselines[x.graph] else "",
            f"{x.ndcg:.4f}",
            f"{x.users_per_second:.0f}",
        ]
        for x in results
    ]
    return Table("Held-out links found", ["Graph", "Score", *numeric], rows, numeric)


def _measure(store: Coterie, graph: str, train: np.ndarray, test: np.ndarray) -> Iterator[Result]:
    users = np.unique(test[:, 0]).tolist()
    train = train[np.isin(train[:, 0], users)]
    for score in LINK_SCORES:
        list(store.people_all(users=users[:1], model=score))  # loads the kernels
        started = time.perf_counter()
        rows = b"".join(store.people_all(_PICKS, users=users, model=score))
        speed = len(users) / (time.perf_counter() - started)
        ranked = np.loadtxt(io.BytesIO(rows), np.int64, usecols=(0, 1), ndmin=2)
        found = measure_ranking(ranked, train, test, _PICKS)
        yield Result(graph, score, found.users, found.recall, found.ndcg, speed)


def distinct_links(graph: Path | Communities) -> np.ndarray:
    """Each link once, so that no held-out one stays behind as a repeat or in reverse."""
    if isinstance(graph, Communities):
        return np.unique(np.sort(np.concatenate(list(graph.blocks()))), axis=0)
    with open_graph(graph) as opened:
        links = np.column_stack(to_scipy(opened.load()).tocoo().coords).astype(np.int64)
    return links[links[:, 0] < links[:, 1]]


def _both_ways(links: np.ndarray) -> np.ndarray:
    return np.concatenate([links, links[:, ::-1]])
