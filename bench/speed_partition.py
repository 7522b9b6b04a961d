"""Speed cases for cutting a graph into parts, and for scoring them."""

from pathlib import Path

import numpy as np

from coterie.bench.graph_files import GraphFiles
from coterie.bench.partitioners import REFERENCE, Contender, Task
from coterie.bench.process import Cost, coterie_command, run_process
from coterie.bench.speed_store import beside_loadtxt
from coterie.bench.workload import Comparison, Workload
from coterie.graphs import Opening, open_graph
from coterie.partitioning import partition_graph, score_partition

_PARTS = 32


def partition_command(workload: Workload) -> Comparison:
    command = coterie_command("partition", workload.graph_file, "-k", str(_PARTS))
    return _beside_gpmetis(workload, workload.time_command(command))


def partition_python(workload: Workload) -> Comparison:
    edges = workload.graph_file
    return _beside_gpmetis(workload, workload.time_call(lambda: partition_graph(edges, _PARTS)))


def score_command(workload: Workload) -> Comparison:
    parts = _parts_file(workload)
    ours = workload.time_command(coterie_command("score", workload.graph_file, parts))
    return _beside_numpy(workload, parts, ours)


def score_python(workload: Workload) -> Comparison:
    parts = _parts_file(workload)
    ours = workload.time_call(lambda: score_partition(workload.graph_file, parts))
    return _beside_numpy(workload, parts, ours)


def _parts_file(workload: Workload) -> Path:
    path = workload.new_path()
    run_process(coterie_command("partition", workload.graph_file, "-k", str(_PARTS)), output=path)
    return path


def _beside_gpmetis(workload: Workload, ours: Cost) -> Comparison:
    peer = Contender(REFERENCE, "default")
    if not peer.installed:
        return beside_loadtxt(workload, ours)
    with open_graph(workload.graph_file, Opening()) as opened:
        files = GraphFiles(workload.graph_file, opened, workload.new_path().parent)
    theirs = workload.best(lambda: peer.run(Task(files, _PARTS, imbalance=0.03, seed=0))[0])
    return Comparison(workload.graph_label, ours, "gpmetis reading its own format", theirs)


def _beside_numpy(workload: Workload, parts_file: Path, ours: Cost) -> Comparison:
    def count_cut() -> int:
        edges, rows = (np.loadtxt(path, np.int64) for path in (workload.graph_file, parts_file))
        parts = np.zeros(workload.size.nodes, np.int32)
        parts[rows[:, 0]] = rows[:, 1]
        return int((parts[edges[:, 0]] != parts[edges[:, 1]]).sum())

    baseline = "NumPy counting the cut alone, repeats and all"
    return Comparison(workload.graph_label, ours, baseline, workload.time_call(count_cut))
