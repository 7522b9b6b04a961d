"""The default partitioner: multilevel cycles, as many as the preset allows."""

import numpy as np

from coterie.partition.cycle import Cycle, Plan
from coterie.partition.problem import Problem
from coterie.partition.refinement import Effort

PLAN = Plan(Effort((0.75, 0.375, 0.0), 8, 100))


def multilevel(problem: Problem) -> np.ndarray:
    return Cycle(PLAN, problem.limits, problem.scratch, problem.seed).run(problem.graph)[1]
