"""Running partitioners over graphs, stream orders, k and seeds, and comparing their results."""

import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from coterie.arguments import check_choice
from coterie.bench.graph_files import GraphFiles
from coterie.bench.partitioners import REFERENCE, Contender, Task
from coterie.files import write_whole
from coterie.graphs import Opening, open_graph
from coterie.partition.metrics import score_parts
from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.generate import Communities

ORDERS = ("given", "shuffled", "sorted")
COMPARED = ("cut", "volume", "seconds", "peak_rss_anon_bytes")

Announce = Callable[[str], object]


@dataclass(frozen=True)
class Plan:
    contenders: Sequence[Contender]
    part_counts: Sequence[int]
    seeds: Sequence[int] = (0,)
    orders: Sequence[str] = ("given",)
    imbalance: float = 0.03

    def __post_init__(self) -> None:
        for order in self.orders:
            check_choice("order", order, ORDERS)
        if min(self.part_counts) < 2 or min(self.seeds) < 0:
            raise UsageError("each k must be 2 or more, and each seed 0 or more")

    @property
    def reference(self) -> str:
        """What ratios are taken to: gpmetis if it runs, and otherwise the first method."""
        labels = [contender.label for contender in self.contenders if contender.installed]
        return REFERENCE if REFERENCE in labels else (labels or [REFERENCE])[0]


@dataclass(frozen=True)
class Run:
    """`measures` are a score and its cost, and `ratios` those over the reference's on this case."""

    graph: str
    order: str
    k: int
    seed: int
    method: str
    measures: dict[str, float] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Summary:
    method: str
    runs: int
    failures: int
    worst_balance: float | None
    ratios: dict[str, float]  # geometric means


def run_plan(plan: Plan, graphs: Sequence[Path | Communities], announce: Announce) -> Iterator[Run]:
    for graph, label in zip(graphs, _labels(graphs), strict=True):
        with tempfile.TemporaryDirectory(prefix="coterie-bench-") as name:
            folder = Path(name)
            source = graph if isinstance(graph, Path) else folder / "generated.tsv"
            if isinstance(graph, Communities):
                write_whole({source: graph.lines()})
            for order in plan.orders:
                path = source if order == "given" else _load(source, folder).reordered(order)
                yield from _run_cases(plan, _load(path, folder), label, order, announce)


def summarize(runs: Sequence[Run]) -> list[Summary]:
    summaries = []
    for method in dict.fromkeys(run.method for run in runs):
        own = [run for run in runs if run.method == method]
        balances = [run.measures["balance"] for run in own if not run.error]
        failures, worst = len(own) - len(balances), max(balances, default=None)
        summaries.append(Summary(method, len(own), failures, worst, mean_ratios(own)))
    return summaries


def mean_ratios(runs: Sequence[Run]) -> dict[str, float]:
    ratios = {name: [run.ratios[name] for run in runs if name in run.ratios] for name in COMPARED}
    return {name: statistics.geometric_mean(values) for name, values in ratios.items() if values}


def _labels(graphs: Sequence[Path | Communities]) -> list[str]:
    """Short names, unless two files would share one."""
    short = [
        graph.name.partition(".")[0] or str(graph)
        if isinstance(graph, Path)
        else f"generated-{graph.nodes}x{graph.edges}"
        for graph in graphs
    ]
    return [
        str(graph) if short.count(name) > 1 and isinstance(graph, Path) else name
        for graph, name in zip(graphs, short, strict=True)
    ]


def _load(source: Path, folder: Path) -> GraphFiles:
    with open_graph(source, Opening()) as opened:
        if not opened.names.size:
            raise InputError(f"{source} holds no nodes; give a file of edges")
        return GraphFiles(source, opened, folder)


def _run_cases(
    plan: Plan, files: GraphFiles, graph: str, order: str, announce: Announce
) -> Iterator[Run]:
    for k, seed in itertools.product(plan.part_counts, plan.seeds):
        runs = {}
        for contender in plan.contenders:
            announce(f"Running {contender.label} on {graph} ({order}), k = {k}, seed {seed}")
            run = Run(graph, order, k, seed, contender.label)
            try:
                measures = _measure(contender, Task(files, k, plan.imbalance, seed))
                runs[run.method] = replace(run, measures=measures)
            except CoterieError as error:
                runs[run.method] = replace(run, error=str(error))
        theirs = runs[plan.reference].measures if plan.reference in runs else {}
        for run in runs.values():
            # A zero has no place in a geometric mean.
            shared = [name for name in COMPARED if run.measures.get(name) and theirs.get(name)]
            yield replace(run, ratios={name: run.measures[name] / theirs[name] for name in shared})


def _measure(contender: Contender, task: Task) -> dict[str, float]:
    cost, parts = contender.run(task)
    targets = np.full(task.k, len(parts) / task.k)
    measures = asdict(score_parts(task.files.graph, parts, targets, task.files.scale))
    memory = {"peak_rss_anon_bytes": cost.peak_bytes} if cost.peak_bytes else {}
    return measures | {"seconds": cost.seconds} | memory
