"""What every command shares: errors and exit statuses, progress, and writing results."""

import contextlib
import ctypes
import gc
import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from coterie.stream.errors import CoterieError, InputWarning, UsageError
from coterie.stream.runtime.progress import Progress

_M_ARENA_MAX = -8
_PATIENCE = 1.0  # seconds before a progress bar appears
_LOG_EVERY = 10.0  # seconds between lines of progress, when standard error is no terminal


def run_command_line(app: Callable[[], object]) -> None:
    tune_process()
    try:
        with telling_errors():
            app()
    finally:
        gc.freeze()  # spares a last search for cycles among the compiler's many objects


@contextlib.contextmanager
def telling_errors() -> Iterator[None]:
    """Notes go to standard error. An error becomes one line and an exit status, not a traceback."""
    logger, handler = logging.getLogger("coterie"), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    except (CoterieError, OSError, MemoryError) as error:
        tell(f"error: {'out of memory' if isinstance(error, MemoryError) else error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def tune_process() -> None:
    """Settings that suit a process that is ours alone, and that a library must not make."""
    gc.set_threshold(50_000)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Buffers pass between threads, and with an arena each, every thread would keep its peak.
        mallopt(_M_ARENA_MAX, 1)


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey."""
    return "".join(x if x.isprintable() else x.encode("unicode_escape").decode() for x in text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def write_blocks(blocks: Iterable[bytes]) -> None:
    for block in blocks:
        sys.stdout.buffer.write(block)
    sys.stdout.buffer.flush()


def write_json(value: Any) -> None:
    write_blocks([json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"), b"\n"])


def write_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table on a terminal; otherwise tab-separated lines with no header."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not sys.stdout.isatty():
        write_blocks(("\t".join(row) + "\n").encode(errors="surrogateescape") for row in cells)
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in cells:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def write_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        write_json(figures)
    else:
        write_table(("measure", "value"), figures.items())


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    """A bar on a terminal, and otherwise a line now and then. Quick work shows nothing."""
    terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    due = time.monotonic() + (_PATIENCE if terminal else _LOG_EVERY)
    bar: Any = None

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        text = f"{stage}: {done:,}" + (f" of {total:,}" if total else "")
        if not terminal:
            tell(text)
            due = time.monotonic() + _LOG_EVERY
            return
        bar = bar or stack.enter_context(_bar())
        bar.tasks[0].total = total
        bar.update(bar.task_ids[0], description=text, completed=done)

    with contextlib.ExitStack() as stack:
        yield show


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}"), progress.BarColumn()
    bar = progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task("")
    return bar


@contextlib.contextmanager
def showing_notes() -> Iterator[None]:
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, InputWarning):
            tell(str(message))
        else:
            show_other(message, category, *rest, **named)

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        yield
