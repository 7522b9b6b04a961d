"""Spreading `nogil` kernels over the cores. Results never depend on the number of threads."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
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


def in_order(
    work: Callable[[Task], Result], tasks: Iterable[Task], most_threads: int | None = None
) -> Generator[Result, None, None]:
    """Like `map`, on all threads, running only a few tasks ahead of the consumer."""
    threads = min(thread_count(), most_threads or thread_count())
    if threads == 1 or (isinstance(tasks, Sized) and len(tasks) < 2):
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def read_ahead(items: Iterator[Result]) -> Iterator[Result]:
    """The same items, each made on another thread while the consumer works on the one before.

    The thread is a daemon, since it may be waiting on a pipe when the consumer gives up.
    """
    wanted = threading.Semaphore(1)
    made: queue.SimpleQueue[tuple[Result] | BaseException | None] = queue.SimpleQueue()
    abandoned = threading.Event()

    def produce() -> None:
        try:
            while wanted.acquire() and not abandoned.is_set():
                made.put((next(items),))
        except StopIteration:
            made.put(None)
        except BaseException as error:
            made.put(error)

    threading.Thread(target=produce, daemon=True).start()
    try:
        while (outcome := made.get()) is not None:
            if isinstance(outcome, BaseException):
                raise outcome
            wanted.release()
            yield outcome[0]
    finally:
        abandoned.set()
        wanted.release()
