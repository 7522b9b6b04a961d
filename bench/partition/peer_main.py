"""A program that runs KaHIP, Mt-KaHyPar or KaMinPar once, since their wheels hold only a library.

Arguments: peer, preset, graph file, k, the total node weight, the most that a part may weigh, seed,
threads, and the seconds after which to give up. It prints one part a line.
"""

import signal
import sys
from collections.abc import Iterable
from typing import NamedTuple


class Request(NamedTuple):
    preset: str
    path: str
    k: int
    total: int
    limit: int
    seed: int
    threads: int
    timeout: int

    @property
    def imbalance(self) -> float:
        """What gives the limit, for a peer that rounds the mean part up and the limit down."""
        return (self.limit + 1e-6) / -(-self.total // self.k) - 1


def _kahip(request: Request) -> Iterable[int]:
    import kahip
    import numpy as np

    arrays = np.load(request.path)
    offsets, weights, neighbors = (
        memoryview(arrays[x]) for x in ("offsets", "weights", "neighbors")
    )
    graph = arrays["sizes"].tolist(), offsets, weights, neighbors
    quiet, mode = True, getattr(kahip, request.preset.upper())
    return kahip.kaffpa(*graph, request.k, request.imbalance, quiet, request.seed, mode)[1]


def _mtkahypar(request: Request) -> Iterable[int]:
    import mtkahypar

    library = mtkahypar.initialize(request.threads, False)
    context = library.context_from_preset(getattr(mtkahypar.PresetType, request.preset.upper()))
    context.set_partitioning_parameters(request.k, request.imbalance, mtkahypar.Objective.CUT)
    context.logging = False
    mtkahypar.set_seed(request.seed)
    graph = library.graph_from_file(request.path, context, mtkahypar.FileFormat.METIS)
    return graph.partition(context).get_partition()


def _kaminpar(request: Request) -> Iterable[int]:
    import kaminpar

    kaminpar.reseed(request.seed)
    graph = kaminpar.load_graph(request.path, kaminpar.GraphFileFormat.METIS)
    solver = kaminpar.KaMinPar(request.threads, kaminpar.context_by_name(request.preset))
    return solver.compute_partition(graph, [request.limit] * request.k)


def _main(peer: str, preset: str, path: str, *numbers: str) -> None:
    run = {"kahip": _kahip, "mtkahypar": _mtkahypar, "kaminpar": _kaminpar}[peer]
    request = Request(preset, path, *map(int, numbers))
    signal.alarm(request.timeout)  # KaMinPar can loop for ever on nodes that weigh nothing
    print("\n".join(map(str, run(request))))


if __name__ == "__main__":
    _main(*sys.argv[1:])
