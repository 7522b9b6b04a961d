"""Speed cases for commands so short that starting the process is most of their time."""

import sys
from pathlib import Path

from coterie.bench.process import coterie_command
from coterie.bench.workload import Comparison, Workload

_TRIVIAL_PROGRAM = """
import numba
import numpy

@numba.njit(cache=True)
def first(values):
    return values[0]

first(numpy.ones(1))
"""


def start_up(workload: Workload) -> Comparison:
    return beside_trivial_program(workload, "--help", "--help")


def stats_command(workload: Workload) -> Comparison:
    return beside_trivial_program(workload, workload.town_label, "stats", workload.town_store)


def one_user_command(workload: Workload) -> Comparison:
    arguments = ("recommend", workload.town_store, workload.town_matrices.users[0])
    return beside_trivial_program(workload, workload.town_label, *arguments)


def beside_trivial_program(workload: Workload, label: str, *arguments: str | Path) -> Comparison:
    program = workload.new_path().with_suffix(".py")
    program.write_text(_TRIVIAL_PROGRAM)
    ours = workload.time_command(coterie_command(*arguments))
    theirs = workload.time_command([sys.executable, program])
    return Comparison(label, ours, "a trivial cached Numba program", theirs)
