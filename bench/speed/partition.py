"""Speed cases for cutting a graph into parts, and for scoring them."""

from pathlib import Path

import numpy as np

from coterie.bench.harness.graph_files import GraphFiles
from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload
from coterie.bench.partition.contenders import REFERENCE, Contender, Task
from coterie.bench.speed.store import LOADTXT
from coterie.bench.speed.timers import GRAPH, GRAPH_FILE, Baseline, call, command, rows
from coterie.inputs.graph import open_graph
from coterie.tasks.partition import partition_graph, score_partition

_PARTS = 32
_PEER = Contender(REFERENCE, "default")


def _parts_path(workload: Workload) -> Path:
    return workload.folder / "parts.tsv"


def _parts_file(workload: Workload) -> Path:
    """What the partition command left, unless its row was not asked for."""
    if not _parts_path(workload).exists():
        _PARTITION(workload)
    return _parts_path(workload)


def _gpmetis(workload: Workload) -> Cost:
    with open_graph(workload.graph_file) as opened:
        files = GraphFiles(workload.graph_file, opened, workload.new_path().parent)
    return workload.best(lambda: _PEER.run(Task(files, _PARTS, imbalance=0.03, seed=0))[0])


def _count_cut(edges_file: Path, parts_file: Path, nodes: int) -> int:
    edges, assigned = (np.loadtxt(path, np.int64) for path in (edges_file, parts_file))
    parts = np.zeros(nodes, np.int32)
    parts[assigned[:, 0]] = assigned[:, 1]
    return int((parts[edges[:, 0]] != parts[edges[:, 1]]).sum())


_PARTITION = command("partition", GRAPH_FILE, "-k", _PARTS, "-o", _parts_path)

CASES = rows(
    "partition",
    GRAPH,
    Baseline("gpmetis reading its own format", _gpmetis) if _PEER.installed else LOADTXT,
    call(partition_graph, GRAPH_FILE, _PARTS),
    _PARTITION,
) | rows(
    "score",
    GRAPH,
    Baseline(
        "NumPy counting the cut alone, repeats and all",
        call(_count_cut, GRAPH_FILE, _parts_file, lambda workload: workload.size.nodes),
    ),
    call(score_partition, GRAPH_FILE, _parts_file),
    command("score", GRAPH_FILE, _parts_file),
)
