"""Speed cases for cutting a graph into parts, and for scoring them."""

from pathlib import Path

from coterie.bench.harness.graph_files import GraphFiles
from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload
from coterie.bench.partition.contenders import REFERENCE, Contender, Task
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


_PARTITION = command("partition", GRAPH_FILE, "-k", _PARTS, "-o", _parts_path)

CASES = rows(
    "partition",
    GRAPH,
    call(partition_graph, GRAPH_FILE, _PARTS),
    _PARTITION,
    baseline=Baseline("gpmetis reading its own format", _gpmetis) if _PEER.installed else None,
) | rows(
    "score",
    GRAPH,
    call(score_partition, GRAPH_FILE, _parts_file),
    command("score", GRAPH_FILE, _parts_file),
)
