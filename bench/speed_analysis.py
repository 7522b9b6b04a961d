"""The speed case for PageRank over a store, beside NetworKit reading the same edges."""

import importlib.util
import sys

from coterie.api import Coterie
from coterie.bench.process import coterie_command, run_process
from coterie.bench.speed_store import beside_loadtxt
from coterie.bench.workload import Comparison, Workload
from coterie.partition.analysis_pagerank import TOLERANCE
from coterie.stream.threads import thread_count

# The same damping, dead ends, stopping rule and threads as ours.
_PEER = f"""
import sys

# NetworKit would load these if they were installed, and be charged for them.
sys.modules.update(dict.fromkeys(["sklearn", "pandas", "matplotlib", "seaborn", "networkx"]))
import networkit
from networkit import centrality

networkit.setNumberOfThreads(int(sys.argv[2]))
graph = networkit.graphio.NetworkitBinaryReader().read(sys.argv[1])
sinks = centrality.SinkHandling.DistributeSinks
ranks = centrality.PageRank(graph, 0.85, {TOLERANCE}, distributeSinks=sinks)
ranks.norm = centrality.Norm.L1_NORM
ranks.run()
"""
_CONVERT = """
import sys
import networkit

graph = networkit.graphio.EdgeListReader("\\t", 0).read(sys.argv[1])
networkit.graphio.NetworkitBinaryWriter().write(graph, sys.argv[2])
"""


def pagerank_command(workload: Workload) -> Comparison:
    store, binary = workload.new_path(), workload.new_path()
    with Coterie.open(store) as graph:
        graph.ingest(workload.graph_file, refresh=False)
    ours = workload.time_command(coterie_command("analyze", store, "centrality"))
    if importlib.util.find_spec("networkit") is None:
        return beside_loadtxt(workload, ours)
    run_process([sys.executable, "-c", _CONVERT, workload.graph_file, binary])
    theirs = workload.time_command([sys.executable, "-c", _PEER, binary, str(thread_count())])
    baseline = f"NetworKit reading its own format, in {(theirs.peak_bytes or 0) / 1e6:.0f} MB"
    return Comparison(workload.graph_label, ours, baseline, theirs)
