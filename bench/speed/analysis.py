"""Speed cases for analysing a stored graph and labelling its nodes, beside each job's library."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import coterie
from coterie.analysis.pagerank import TOLERANCE
from coterie.bench.harness.process import Cost, run_process
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.timers import (
    GRAPH,
    GRAPH_FILE,
    GRAPH_STORE,
    TOWN,
    TOWN_STORE,
    Baseline,
    Cases,
    Input,
    Timer,
    call,
    command,
    rows,
    table,
    tenth,
)
from coterie.recommend.gnn.models import WIDTH
from coterie.stream.runtime.threads import thread_count

_SAMPLES, _RUNS, _EPOCHS, _FEATURES, _CLASSES = 32, 100, 5, 256, 8

# A peer is a program that prints the seconds that it took after its imports.
_PROGRAM = """
import sys, time
{}
started = time.perf_counter()
{}
print(time.perf_counter() - started)
"""
_NETWORKIT = """
# NetworKit would load these if they were installed, and be charged for them.
sys.modules.update(dict.fromkeys(["sklearn", "pandas", "matplotlib", "seaborn", "networkx"]))
from networkit import centrality, community, components, distance, graphio, setNumberOfThreads
setNumberOfThreads(int(sys.argv[1]))
"""
_READ = "graph = graphio.NetworkitBinaryReader().read(sys.argv[2])\n"
_CONVERT = """
graph = graphio.EdgeListReader("\\t", 0).read(sys.argv[2])
graphio.NetworkitBinaryWriter().write(graph, sys.argv[3])
"""
# The same damping, dead ends and stopping rule as ours.
_PAGERANK = f"""
sinks = centrality.SinkHandling.DistributeSinks
ranks = centrality.PageRank(graph, 0.85, {TOLERANCE}, distributeSinks=sinks)
ranks.norm = centrality.Norm.L1_NORM
ranks.run()
"""
_CLUSTERING = "centrality.LocalClusteringCoefficient(graph, turbo=True).run()"
# Its diameter is only bounded, within a half: to prove one, it may search from most nodes.
_SUMMARY = f"""
components.ConnectedComponents(graph).run()
distance.Diameter(graph, distance.DiameterAlgo.ESTIMATED_RANGE, error=0.5).run()
{_CLUSTERING}
"""
_SEARCHES = f"distance.SPSP(graph, range({_SAMPLES})).run()"
_BETWEENNESS = f"centrality.EstimateBetweenness(graph, {_SAMPLES}, False, True).run()"
_LOUVAIN = "community.PLM(graph, refine=True).run()"
_TORCH = "import numpy, torch, torch_geometric.nn"
_GCN = f"""
edges, owned, known = (torch.tensor(numpy.loadtxt(path, int).T) for path in sys.argv[2:])
edges, features = torch.cat([edges, edges.flip(0)], 1), torch.zeros(owned.max() + 1, {_FEATURES})
features[owned[0], owned[1]] = 1
model = torch_geometric.nn.GCN({_FEATURES}, {WIDTH}, 2, {_CLASSES}, dropout=0.5, cached=True)
optimizer = torch.optim.Adam(model.parameters())
for _ in range({_EPOCHS}):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(features, edges)[known[0]], known[1]).backward()
    optimizer.step()
model.eval()(features, edges).argmax(1)
"""


def _run_peer(imports: str, work: str, *files: Path, output: Path | None = None) -> Cost:
    program = _PROGRAM.format(imports, work)
    return run_process([sys.executable, "-c", program, str(thread_count()), *files], output=output)


def _beside_program(
    feature: str, given: Input, name: str, run: Callable[..., Cost], python: Timer, line: Timer
) -> Cases:
    """The same runs of the peer stand whole beside the command, and less imports beside Python."""

    def both(workload: Workload) -> tuple[Cost, Cost]:
        inner, printed = [], workload.new_path()

        def attempt() -> Cost:
            whole = run(workload, printed)
            inner.append(float(printed.read_text()))
            return whole

        return workload.best(attempt), Cost(min(inner))

    whole, inner = (Baseline(name, lambda x, at=at: x.shared(both)[at]) for at in range(2))  # type: ignore[misc]
    return rows(feature, given, python, baseline=inner) | rows(
        feature, given, command=line, baseline=whole
    )


def _binary_graph(workload: Workload) -> Path:
    _run_peer(_NETWORKIT, _CONVERT, workload.graph_file, path := workload.new_path())
    return path


def _analysis(analysis: str, given: Input, peer: str, **options: Any) -> Cases:
    def run(workload: Workload, output: Path) -> Cost:
        return _run_peer(_NETWORKIT, _READ + peer, workload.shared(_binary_graph), output=output)

    feature = f"{analysis} by {options['method']}" if "method" in options else analysis
    words = [f"--no-{x}" if value is False else f"--{x}={value}" for x, value in options.items()]
    work = coterie.summarize_graph if analysis == "summary" else getattr(coterie, analysis)
    ours = call(work, GRAPH_STORE, **options), command("analyze", GRAPH_STORE, analysis, *words)
    if find_spec("networkit"):
        return _beside_program(feature, given, "NetworKit reading its own format", run, *ours)
    needed = options.get("method") in ("leiden", "louvain")
    return {} if needed else rows(feature, given, *ours)


def _random_rows(share: float, each: int, values: int, workload: Workload) -> Path:
    """A file that gives a share of the nodes `each` random values."""
    nodes = np.arange(int(share * workload.size.nodes)).repeat(each)
    drawn = np.random.default_rng(0).integers(values, size=len(nodes))
    np.savetxt(path := workload.new_path(), np.column_stack([nodes, drawn]), "%d", "\t")
    return path


def _classify() -> Cases:
    def run(workload: Workload, output: Path) -> Cost:
        files = workload.graph_file, features(workload), labels(workload)
        return _run_peer(_TORCH, _GCN, *files, output=output)

    def python(workload: Workload) -> Cost:
        import_module("coterie.recommend.gnn.training")  # as the peer's imports, off the clock
        return call(coterie.classify, GRAPH_FILE, features, labels, epochs=_EPOCHS)(workload)

    makers = partial(_random_rows, 1, 8, _FEATURES), partial(_random_rows, 0.1, 1, _CLASSES)
    features, labels = (partial(Workload.shared, make=make) for make in makers)
    words = "--features", features, "--labels", labels, "--epochs", _EPOCHS
    given = tenth(Input(f"{_EPOCHS} passes over {GRAPH.label}"))
    line = command("classify", GRAPH_FILE, *words)
    return _beside_program("classify", given, "PyTorch Geometric's GCN", run, python, line)


_TENTH = tenth(GRAPH)

CASES = table(
    [
        _analysis("summary", _TENTH, _SUMMARY, random=False),
        _analysis("centrality", GRAPH, _PAGERANK, method="pagerank"),
        _analysis("centrality", GRAPH, "centrality.DegreeCentrality(graph).run()", method="degree"),
        _analysis("centrality", _TENTH, _CLUSTERING, method="clustering"),
        _analysis("centrality", _TENTH, _SEARCHES, method="closeness", samples=_SAMPLES),
        _analysis("centrality", _TENTH, _BETWEENNESS, method="betweenness", samples=_SAMPLES),
        _analysis(
            "centrality",
            _TENTH,
            "centrality.EigenvectorCentrality(graph, 1e-8).run()",
            method="eigenvector",
        ),
        _analysis("communities", _TENTH, "community.ParallelLeiden(graph).run()", method="leiden"),
        _analysis("communities", _TENTH, _LOUVAIN, method="louvain"),
        rows(
            "influence",
            TOWN,
            call(coterie.influence, TOWN_STORE, runs=_RUNS),
            command("analyze", TOWN_STORE, "influence", "--runs", _RUNS),
        ),
        _classify() if find_spec("torch") and find_spec("torch_geometric") else {},
    ]
)
