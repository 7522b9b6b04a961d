"""A program that runs KaHIP or Mt-KaHyPar once, since their wheels hold only a library.

Arguments: peer, preset, graph file, k, imbalance, seed and threads. It prints one part a line.
"""

import sys
from collections.abc import Iterable
from typing import NamedTuple


class Request(NamedTuple):
    preset: str
    path: str
    k: int
    imbalance: float
    seed: int
    threads: int


def _kahip(request: Request) -> Iterable[int]:
    import kahip
    import numpy as np

    arrays = np.load(request.path)
    offsets, weights, neighbors = (
        memoryview(arrays[x]) for x in ("offsets", "weights", "neighbors")
    )
    graph = [1] * (len(offsets) - 1), offsets, weights, neighbors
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


def _main(peer: str, preset: str, path: str, k: str, imbalance: str, seed: str, cores: str) -> None:
    request = Request(preset, path, int(k), float(imbalance), int(seed), int(cores))
    print("\n".join(map(str, {"kahip": _kahip, "mtkahypar": _mtkahypar}[peer](request))))


if __name__ == "__main__":
    _main(*sys.argv[1:])
