"""Running partitioners over graphs, orders, node weights, k, imbalances and seeds."""

import itertools
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from coterie.bench.harness.graph_files import GraphFiles
from coterie.bench.partition.cases import GIVEN, WEIGHTS, Mesh
from coterie.bench.partition.contenders import REFERENCE, Contender, Task
from coterie.inputs.checks import check_choice
from coterie.inputs.graph import open_graph
from coterie.output.files import write_whole
from coterie.partition.kway.metrics import score_parts
from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.generators.chung_lu import Communities

ORDERS = ("given", "shuffled", "sorted")
COMPARED = ("cut", "volume", "seconds", "peak_rss_anon_bytes")

Log = Callable[[str], object]
Source = Path | Communities | Mesh


@dataclass(frozen=True)
class Plan:
    contenders: Sequence[Contender]
    part_counts: Sequence[int]
    seeds: Sequence[int] = (0,)
    orders: Sequence[str] = ("given",)
    imbalances: Sequence[float] = (0.03,)
    weights: Sequence[str] = (GIVEN,)
    timeout: int = 0

    def __post_init__(self) -> None:
        for order in self.orders:
            check_choice("order", order, ORDERS)
        for weights in self.weights:
            check_choice("kind of weights", weights, [GIVEN, *WEIGHTS])
        if not all(0 <= imbalance < math.inf for imbalance in self.imbalances):
            raise UsageError("each imbalance must be a share from 0 up, such as 0.03")
        if min(self.part_counts) < 2 or min(self.seeds) < 0:
            raise UsageError("each k must be 2 or more, and each seed 0 or more")

    @property
    def reference(self) -> str:
        """What ratios are taken to: gpmetis if it runs, and otherwise the first method."""
        labels = [contender.label for contender in self.contenders if contender.installed]
        return REFERENCE if REFERENCE in labels else (labels or [REFERENCE])[0]


@dataclass(frozen=True)
class Run:
    """`measures` are a score and its cost, and `ratios` those over the reference's on this case.

    A run that breaks the limit solved an easier problem, so no ratio is of it or to it.
    """

    graph: str
    order: str
    weights: str
    k: int
    imbalance: float
    seed: int
    method: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    balanced: bool = False
    best_peer_cut: float | None = None  # the least cut of a peer that kept the limit

    @property
    def over_best_peer(self) -> float | None:
        """None too if either cut is 0, which has no place in a geometric mean."""
        if self.balanced and self.best_peer_cut and self.measures["cut"]:
            return self.measures["cut"] / self.best_peer_cut
        return None


@dataclass(frozen=True)
class Summary:
    method: str
    runs: int
    failures: int
    unbalanced: int
    worst_balance: float | None
    ratios: dict[str, float]  # geometric means
    # Of the cases in which some peer kept the limit: their number, those in which this method did
    # not, and in the others its cut over the best such peer's.
    solved_by_peers: int
    missed: int
    mean_over_best_peer: float | None
    worst_over_best_peer: float | None


def run_plan(plan: Plan, graphs: Sequence[Source], log: Log) -> Iterator[Run]:
    for graph, label in zip(graphs, _labels(graphs), strict=True):
        with tempfile.TemporaryDirectory(prefix="coterie-bench-") as name:
            folder = Path(name)
            source = graph if isinstance(graph, Path) else folder / "generated.tsv"
            if not isinstance(graph, Path):
                write_whole({source: graph.lines()})
            given = _load(source, folder)
            for order in plan.orders:
                files, nodes = _in_order(given, order)
                for weights in plan.weights:
                    weighed = files.with_sizes(_sizes(given, weights)[nodes])
                    for case in itertools.product(plan.part_counts, plan.imbalances, plan.seeds):
                        run = Run(label, order, weights, *case)
                        yield from _run_case(plan, Task(weighed, *case, plan.timeout), run, log)


def summarize(runs: Sequence[Run]) -> list[Summary]:
    methods = dict.fromkeys(run.method for run in runs)
    return [_summary([run for run in runs if run.method == method]) for method in methods]


def _summary(runs: Sequence[Run]) -> Summary:
    balances = [run.measures["balance"] for run in runs if not run.error]
    solved = [run for run in runs if run.best_peer_cut is not None]
    over_best = [run.over_best_peer for run in solved if run.over_best_peer is not None]
    return Summary(
        runs[0].method,
        len(runs),
        failures=len(runs) - len(balances),
        unbalanced=len(balances) - sum(run.balanced for run in runs),
        worst_balance=max(balances, default=None),
        ratios=mean_ratios(runs),
        solved_by_peers=len(solved),
        missed=sum(not run.balanced for run in solved),
        mean_over_best_peer=statistics.geometric_mean(over_best) if over_best else None,
        worst_over_best_peer=max(over_best, default=None),
    )


def mean_ratios(runs: Sequence[Run]) -> dict[str, float]:
    ratios = {name: [run.ratios[name] for run in runs if name in run.ratios] for name in COMPARED}
    return {name: statistics.geometric_mean(values) for name, values in ratios.items() if values}


def _label(graph: Source) -> str:
    if isinstance(graph, Path):
        return graph.name.partition(".")[0] or str(graph)
    if isinstance(graph, Mesh):
        return f"mesh-{graph.nodes}"
    return f"generated-{graph.nodes}x{graph.edges}"


def _labels(graphs: Sequence[Source]) -> list[str]:
    """Short names, unless two files would share one."""
    short = list(map(_label, graphs))
    return [
        str(graph) if short.count(name) > 1 and isinstance(graph, Path) else name
        for graph, name in zip(graphs, short, strict=True)
    ]


def _load(source: Path, folder: Path) -> GraphFiles:
    with open_graph(source) as opened:
        if not opened.names.size:
            raise InputError(f"{source} holds no nodes; give a file of edges")
        return GraphFiles(source, opened, folder)


def _in_order(given: GraphFiles, order: str) -> tuple[GraphFiles, np.ndarray]:
    """The graph with its edges in this order, and which of the given nodes each of its own is."""
    if order == "given":
        return given, np.arange(given.names.size)
    files, rising = _load(given.reordered(order), given.folder), np.argsort(given.numbers)
    return files, rising[np.searchsorted(given.numbers[rising], files.numbers)]


def _sizes(given: GraphFiles, weights: str) -> np.ndarray:
    sizes = given.given_sizes
    if weights != GIVEN:
        sizes = WEIGHTS[weights](np.random.default_rng(0), given.graph.degrees).astype(float)
    return sizes if sizes is not None and sizes.any() else np.ones(given.names.size)


def _run_case(plan: Plan, task: Task, case: Run, log: Log) -> Iterator[Run]:
    title = (
        f"{case.graph} ({case.order} order, {case.weights} weights), k = {case.k}, "
        f"imbalance {case.imbalance:g}, seed {case.seed}"
    )
    if task.k > task.files.names.size or task.files.graph.sizes.max() > task.limit:
        log(f"Skipping {title}: there are too few nodes, or one is heavier than a part")
        return
    runs = {}
    for contender in plan.contenders:
        log(f"Running {contender.label} on {title}")
        runs[contender] = _measure(contender, task, replace(case, method=contender.label))
    valid = {contender: run for contender, run in runs.items() if run.balanced}
    theirs = next((run.measures for run in valid.values() if run.method == plan.reference), {})
    best = min((run.measures["cut"] for x, run in valid.items() if x.is_peer), default=None)
    for run in runs.values():
        ours = run.measures if run.balanced else {}
        # A zero has no place in a geometric mean.
        ratios = {x: ours[x] / theirs[x] for x in COMPARED if ours.get(x) and theirs.get(x)}
        yield replace(run, ratios=ratios, best_peer_cut=best)


def _measure(contender: Contender, task: Task, run: Run) -> Run:
    try:
        cost, parts = contender.run(task)
    except CoterieError as error:
        return replace(run, error=str(error))
    graph, targets = task.files.graph, np.full(task.k, task.total / task.k)
    measures = asdict(score_parts(graph, parts, targets, task.files.scale))
    measures["seconds"] = cost.seconds
    if cost.peak_bytes:
        measures["peak_rss_anon_bytes"] = cost.peak_bytes
    balanced = bool(np.bincount(parts, graph.sizes).max() <= task.limit)
    return replace(run, measures=measures, balanced=balanced)
