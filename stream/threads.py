"""Spreading `nogil` kernels over the cores. Results never depend on the number of threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from coterie.stream.errors import UsageError

Task = TypeVar("Task")
Result = TypeVar("Result")


def thread_count() -> int:
    """`COTERIE_THREADS`, or else the cores that this process may use, up to eight."""
    setting = os.environ.get("COTERIE_THREADS")
    if not setting:
        known = hasattr(os, "sched_getaffinity")
        return min(8, len(os.sched_getaffinity(0)) if known else os.cpu_count() or 1)
    if not setting.isdecimal() or int(setting) < 1:
        raise UsageError(f"COTERIE_THREADS is {setting!r}; set it to a whole number from 1 up")
    return int(setting)


def in_order(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Like `map`, on all threads, running only a few tasks ahead of the consumer."""
    threads = thread_count()
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
