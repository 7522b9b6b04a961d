"""Our partitioners and their peers, each run as a process of its own."""

import importlib.util
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coterie.bench.harness.graph_files import GraphFiles
from coterie.bench.harness.process import Cost, ProcessError, coterie_command, run_process
from coterie.inputs.checks import check_choice
from coterie.partition.kway.balance import part_bounds
from coterie.partition.methods import METHODS, PRESETS
from coterie.stream.errors import UsageError
from coterie.stream.readers.node_values import read_values
from coterie.stream.runtime.threads import thread_count
from coterie.tasks.partition_inputs import number_parts

REFERENCE = "gpmetis"
# The first of a peer's presets is the one that runs when none is named.
_PEER_PRESETS = {
    REFERENCE: ("default",),
    "kahip": ("eco", "fast", "strong", "ecosocial", "fastsocial", "strongsocial"),
    "mtkahypar": ("quality", "default", "highest_quality"),
    "kaminpar": ("default", "fast", "eco", "strong", "largek"),
}


class Task(NamedTuple):
    files: GraphFiles
    k: int
    imbalance: float
    seed: int
    timeout: int = 0  # seconds for a peer that is a library; 0 for no limit

    @property
    def limit(self) -> int:
        """The most that a part may weigh, whoever makes it."""
        return int(part_bounds(self.files.graph.sizes, [1] * self.k, self.imbalance)[1][0])

    @property
    def total(self) -> int:
        return int(self.files.graph.sizes.sum())


class Contender(NamedTuple):
    name: str
    preset: str

    @property
    def label(self) -> str:
        return self.name if self.preset == "default" else f"{self.name}:{self.preset}"

    @property
    def is_peer(self) -> bool:
        return self.name in _PEER_PRESETS

    @property
    def installed(self) -> bool:
        if self.name == REFERENCE:
            return shutil.which(REFERENCE) is not None
        return self.name in METHODS or importlib.util.find_spec(self.name) is not None

    def run(self, task: Task) -> tuple[Cost, np.ndarray]:
        """What the process cost, and the part of each node. Making a peer's file is not timed."""
        if not self.installed:
            remedy = "METIS" if self.name == REFERENCE else "coterie[peers]"
            raise ProcessError(f"{self.name} is not installed; install {remedy}")
        if self.name in METHODS:
            return self._run_ours(task)
        cost, output = _run_gpmetis(task) if self.name == REFERENCE else self._run_library(task)
        return cost, _read_peer_parts(output, task)

    def _run_ours(self, task: Task) -> tuple[Cost, np.ndarray]:
        output = task.files.folder / "parts"
        options = f"-k {task.k} --method {self.name} --preset {self.preset}"
        options += f" --imbalance {task.imbalance}"
        if "seed" in METHODS[self.name].options:
            options += f" --seed {task.seed}"
        files = task.files
        command = coterie_command("partition", files.source.absolute(), *options.split())
        if files.weighs_nodes or files.given_sizes is not None:
            command = [*command, "--node-weights", files.node_weights]
        cost = run_process(command, output=output)
        # Which kernels a run needs depends on its graph, so only the run itself can warm them.
        if cost.compiled:
            cost = run_process(command, output=output)
        return cost, number_parts(read_values(output, self.label), task.files.names, task.k)[0]

    def _run_library(self, task: Task) -> tuple[Cost, Path]:
        output = task.files.folder / "parts"
        graph = task.files.arrays if self.name == "kahip" else task.files.metis
        arguments = self.name, self.preset, graph, task.k, task.total, task.limit, task.seed
        program = [sys.executable, "-P", "-m", "coterie.bench.partition.peer_main"]
        program += map(str, (*arguments, thread_count(), task.timeout))
        started = time.monotonic()
        try:
            return run_process(program, output=output), output
        except ProcessError:
            if 0 < task.timeout <= time.monotonic() - started:
                raise ProcessError(f"stopped after {task.timeout:,} s; see --timeout") from None
            raise


def choose_contenders(text: str) -> list[Contender]:
    """From names such as "multilevel:fast,gpmetis". No names mean all that are installed."""
    if text:
        return list(dict.fromkeys(_parse(name.strip()) for name in text.split(",")))
    ours = [Contender("multilevel", preset) for preset in PRESETS]
    ours += [Contender(name, "default") for name in METHODS if name != "multilevel"]
    return ours + [peer for peer in map(_parse, _PEER_PRESETS) if peer.installed]


def _parse(text: str) -> Contender:
    name, _, preset = text.partition(":")
    check_choice("method", name, [*METHODS, *_PEER_PRESETS])
    presets = _PEER_PRESETS.get(name) or (
        PRESETS if "preset" in METHODS[name].options else ("default",)
    )
    if preset and preset not in presets:
        raise UsageError(f"{name} has no preset {preset!r}; choose from {', '.join(presets)}")
    return Contender(name, preset or ("default" if name in METHODS else presets[0]))


def _run_gpmetis(task: Task) -> tuple[Cost, Path]:
    graph = task.files.metis
    output = graph.with_name(f"{graph.name}.part.{task.k}")
    output.unlink(missing_ok=True)
    # In thousandths, which a limit that was rounded up may exceed.
    ufactor = max(round(task.imbalance * 1000), task.limit * task.k * 1000 // task.total - 1000, 1)
    # The C library's generator takes the seed 0 for 1.
    options = f"-seed={task.seed + 1}", f"-ufactor={ufactor}"
    return run_process([REFERENCE, *options, graph, str(task.k)]), output


def _read_peer_parts(output: Path, task: Task) -> np.ndarray:
    try:
        parts = np.array(output.read_bytes().split(), np.int32)
    except (OSError, ValueError):
        raise ProcessError("it wrote no parts") from None
    if len(parts) != task.files.names.size or not 0 <= parts.min() <= parts.max() < task.k:
        raise ProcessError(f"it did not give each node a part from 0 to {task.k - 1}")
    return parts
