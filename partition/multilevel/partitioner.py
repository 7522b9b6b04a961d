"""The default partitioner: several multilevel cuts, recombined for as long as the preset allows.

To recombine two cuts, a cycle contracts no edge that either one cuts, and starts from the better.
Whole regions on which they disagree can then change sides as one node.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from coterie.partition.kway.refinement import Effort, Quality
from coterie.partition.multilevel.vcycle import Cycle, Plan
from coterie.partition.problem import Problem
from coterie.stream.graph.csr import Graph, entry_count, is_large
from coterie.stream.runtime.threads import in_order

Cut = tuple[Quality, np.ndarray]

_WIDTH = 2  # recombinations at a time; fixed, so that the result is the same on any machine


@dataclass(frozen=True)
class Preset:
    plan: Plan
    work: float  # edge ends and nodes, summed over all cycles
    least_cycles: int
    most_cycles: int


_PRESETS = {
    "fast": Preset(Plan(Effort((0.5,), 3, 0.003, 0, 1), starts=1, bisection_tries=3), 0, 1, 1),
    "default": Preset(
        Plan(Effort((0.5,), 5, 0.002, 3e6, 1.5), label_rounds=4, starts=1, bisection_tries=4),
        1.1e7,
        1,
        8,
    ),
    "strong": Preset(
        Plan(Effort((0.75, 0.375, 0), 10, 0.0005, 1e8, 8), label_rounds=4, starts=4), 6e7, 4, 48
    ),
}
# Cycles take these in turn. Meshes like gradual coarsening, and graphs with communities abrupt.
_SHAPES = [(np.inf, 16), (np.inf, 5), (6, 24), (np.inf, 40)]


def multilevel(problem: Problem) -> np.ndarray:
    graph, preset = problem.graph, _PRESETS[problem.preset]
    size = entry_count(graph) + 4 * len(graph.sizes) + 2000 * len(problem.limits)
    cycles = int(np.clip(preset.work // size, preset.least_cycles, preset.most_cycles))
    # A large graph has all threads on each pass, and memory for one cycle at a time.
    threads, numbers = 1 if is_large(graph) else _WIDTH, itertools.count()
    if preset.most_cycles > 1:
        cycles += -cycles % threads  # a thread that would be idle makes one more

    def next_cycle() -> Cycle:
        number = next(numbers)
        problem.progress("Cutting", number, cycles)
        growth, fineness = _SHAPES[number % len(_SHAPES)]
        plan = replace(preset.plan, growth=growth, fineness=fineness)
        return Cycle(plan, problem.limits, problem.scratch, problem.seed * 65537 + number * 257)

    fresh = [next_cycle() for _ in range(min(cycles, max(2, round(cycles**0.75 / 2) * 2)))]
    cuts = sorted(in_order(lambda cycle: cycle.run(graph), fresh, threads), key=_quality)
    partners = itertools.cycle(range(1, len(cuts)) or [0])
    for done in range(len(cuts), cycles, _WIDTH):
        tasks = [(next_cycle(), next(partners)) for _ in range(min(_WIDTH, cycles - done))]
        children = list(
            in_order(lambda x: _recombine(x[0], graph, cuts[0], cuts[x[1]]), tasks, threads)
        )
        for (_, partner), child in zip(tasks, children, strict=True):
            cuts[partner] = min(cuts[partner], child, key=_quality)
        best = min(range(len(cuts)), key=lambda index: cuts[index][0])
        cuts[0], cuts[best] = cuts[best], cuts[0]
    return cuts[0][1]


def _quality(cut: Cut) -> Quality:
    return cut[0]


def _recombine(cycle: Cycle, graph: Graph, better: Cut, other: Cut) -> Cut:
    pairs = better[1].astype(np.int64) * len(cycle.limits) + other[1]
    groups = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
    return cycle.run(graph, better[1], groups)
