"""How well partitions keep up with a changing graph: a store's live ones, and updated parts."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.graph_files import GraphFiles
from coterie.bench.partition.contenders import REFERENCE, Contender, Task
from coterie.inputs.graph import open_graph
from coterie.partition.kway.metrics import score_parts
from coterie.tasks.partition import partition_graph

_GROWTH = 1.05


class Drift(NamedTuple):
    graph: str
    partitions: int
    live_over_gpmetis: float | None  # the cut, for the same count and size limit
    moved: float  # the share of old nodes, after a twentieth more edges
    updated_over_fresh: float  # the cut


def measure_drift(source: Path, k: int, folder: Path) -> Drift:
    with open_graph(source) as opened:
        files = GraphFiles(source, opened, folder)
    shuffled = files.reordered("shuffled")
    with Coterie.open(folder / "store") as store:
        store.ingest(shuffled)
        stats, cap = store.stats(), store.settings().max_cluster_size
    peer, ratio = Contender(REFERENCE, "default"), None
    if peer.installed and stats.partitions > 1:
        task = Task(
            files, stats.partitions, imbalance=cap * stats.partitions / stats.users - 1, seed=0
        )
        theirs = score_parts(files.graph, peer.run(task)[1], np.ones(stats.partitions))
        ratio = stats.cut_links / max(theirs.cut_edges, 1)

    lines = shuffled.read_bytes().splitlines(keepends=True)
    old = partition_graph(b"".join(lines[: round(len(lines) / _GROWTH)]), k)
    updated, fresh = partition_graph(shuffled, k, start=old), partition_graph(shuffled, k)
    # Ids are in order of first appearance, so the old ones come first.
    moved = float(np.mean(updated.parts[: len(old.parts)] != old.parts))
    return Drift(source.name, stats.partitions, ratio, moved, (updated.cut or 0) / (fresh.cut or 1))
