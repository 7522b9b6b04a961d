"""Running a program as a process of its own, for its wall time and peak memory."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

from coterie.stream.errors import CoterieError
from coterie.stream.runtime.memory import anonymous_bytes

Command = Sequence[str | Path]

_POLL_SECONDS = 0.01


class ProcessError(CoterieError):
    """A measured program that could not start, or that failed."""


class Cost(NamedTuple):
    """`peak_bytes` is RssAnon, which leaves out mapped files. It is None where not measured."""

    seconds: float
    peak_bytes: int | None = None
    compiled: bool = False  # whether the time includes compiling kernels


def coterie_command(*arguments: str | Path) -> Command:
    """The `coterie` of this environment, whatever is on the PATH."""
    return [sys.executable, "-P", "-m", "coterie", *arguments]


def run_process(
    command: Command,
    piped: Path | None = None,
    output: Path | None = None,
    messages: Path | None = None,
) -> Cost:
    """Run a command, with the file `piped` fed through a pipe, and keep what it prints if asked.

    Memory is summed over the process and its descendants. It is sampled, so a peak that lasts
    under 10 ms can be missed, and it needs the /proc of Linux.
    """
    with (
        open(piped or os.devnull, "rb") as source,
        open(output or os.devnull, "wb") as results,
        open(messages, "w+b") if messages else tempfile.TemporaryFile() as errors,
    ):
        status, cost = _measure(command, source, results, errors)
        errors.seek(0)
        stderr = errors.read().decode(errors="replace")
    if status:
        cause = stderr.strip().rpartition("\n")[2]
        raise ProcessError(f"{shlex.join(map(str, command))} ended with {status}: {cause}")
    return cost._replace(compiled="Compiling for this machine" in stderr)


def _measure(
    command: Command, source: IO[bytes], results: IO[bytes], messages: IO[bytes]
) -> tuple[int, Cost]:
    started = time.perf_counter()
    try:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=results, stderr=messages)
    except OSError as error:
        raise ProcessError(f"cannot run {command[0]}: {error.strerror}") from error
    assert process.stdin is not None
    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(_watch_memory, process.pid, finished)
        try:
            # A program that stops reading early explains itself through its exit status.
            with contextlib.suppress(BrokenPipeError), process.stdin:
                shutil.copyfileobj(source, process.stdin, 1 << 20)
            status = process.wait()
            seconds = time.perf_counter() - started
        finally:
            finished.set()
            process.kill()
            process.wait()
    return status, Cost(seconds, peak.result() or None)


def _watch_memory(process_id: int, finished: threading.Event) -> int:
    peak = 0
    while not finished.wait(_POLL_SECONDS):
        peak = max(peak, anonymous_bytes(process_id))
    return peak
