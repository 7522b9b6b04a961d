"""The workers that hold one graph, a share each, and how they are given work.

Of W workers, number i owns the nodes i, i + W, i + 2W and so on. Ids that come early are often
hubs, so ranges of nodes would load the workers unevenly.

All that a worker holds can be made again from the input and from what the client holds. When one
is lost, the pool is started anew from those that are there, and the step is repeated.
"""

import asyncio
import contextlib
import importlib
import itertools
import logging
import pickle
import time
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, Scheduler, Status, Worker, get_worker

from coterie.distributed.array_sync import Arrays, ArraySync
from coterie.distributed.client import PATIENCE, live_workers
from coterie.distributed.usage import Traffic, Usage
from coterie.stream.errors import CoterieError
from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.scratch import Scratch

Result = TypeVar("Result")
Name = tuple[str, str]

_ATTEMPTS = 5  # at one step
_POLL_SECONDS = 0.5
_RESTART_SECONDS = 10
_log = logging.getLogger("coterie")
_states: weakref.WeakValueDictionary[tuple[str, str], "WorkerState"] = weakref.WeakValueDictionary()


class WorkerLostError(Exception):
    """A worker has gone, or has come back without its share."""


class WorkerState:
    """What one worker holds. As an actor it lasts no longer than its client, even a killed one."""

    def __init__(self, job: str, number: int, workers: int) -> None:
        worker = get_worker()
        self.number, self.workers, self.address = number, workers, worker.address
        self.scratch = Scratch(0, worker.local_directory)
        self.levels: dict[int, Graph] = {}
        self.arrays: Arrays = {}  # copies of the client's, for the level in hand
        self.held: dict[str, Any] = {}  # from one step to the next
        _states[job, worker.address] = self

    @property
    def own(self) -> slice:
        return slice(self.number, None, self.workers)

    def own_between(self, low: int, high: int) -> slice:
        return owned(self.number, self.workers, low, high)


def owned(number: int, workers: int, low: int, high: int) -> slice:
    """One worker's nodes in a range."""
    return slice(low + (number - low) % workers, high, workers)


def name_of(function: Callable[..., Any]) -> Name:
    """A pickled kernel would be compiled again, so functions travel by name."""
    return function.__module__, function.__name__


def named(name: Name) -> Callable[..., Any]:
    return getattr(importlib.import_module(name[0]), name[1])


class WorkerPool:
    """One thread may use it. `work` is a top-level function, given a `WorkerState` first."""

    def __init__(self, client: Client, usage: Usage) -> None:
        self.usage, self.array_sync = usage, ArraySync()
        self.job = ""  # changes with each start
        self.workers: list[str] = []
        self.level_numbers = itertools.count()
        self.dropped: list[int] = []  # levels that the workers have yet to be told to free
        self._client = client
        self._actors: list[Future] = []

    def retry(self, step: Callable[[], Result]) -> Result:
        """Do a step, and again after any loss. It must first rebuild what it needs."""
        for _ in range(_ATTEMPTS):
            try:
                if not self.workers:
                    self._start()
                return step()
            except WorkerLostError:
                _log.warning("warning: lost a Dask worker; rebuilding from the input")
                self.usage.rebuilds += 1
                self._await_replacement()
        raise CoterieError(
            f"lost Dask workers {_ATTEMPTS} times in one step; see their logs, and give them more "
            "memory or start them with --memory-limit 0"
        )

    def close(self) -> None:
        """Let the workers free all that they hold."""
        for actor in self._actors:
            actor.release()
        self._actors, self.workers, self.array_sync = [], [], ArraySync()

    def call(
        self, traffic: Traffic, work: Callable[..., Result], *arguments: Any, only: int = -1
    ) -> list[Result]:
        """Run on every worker, or on one.

        A cut takes hundreds of these in a row. Unlike a task for each worker, a broadcast sends
        its arguments to the scheduler once, and costs a few milliseconds.
        """
        chosen = self.workers if only < 0 else [self.workers[only]]
        dropped = [self.dropped.pop() for _ in range(len(self.dropped) * (only < 0))]
        message = pickle.dumps((dropped, work, arguments), pickle.HIGHEST_PROTOCOL)
        self._check_present()  # or the scheduler would keep trying to reach one that has gone
        replies = self._client.run(_serve, self.job, message, workers=chosen, on_error="return")
        for reply in replies.values():
            if isinstance(reply, BaseException):
                self._check_present()
                raise WorkerLostError if isinstance(reply, OSError) else reply
        traffic.bytes += sum(len(message) + len(reply) for reply in replies.values())
        return [pickle.loads(replies[worker]) for worker in chosen]

    def submit(self, number: int, work: Callable[..., Any], *arguments: Any) -> Future:
        """A task on one worker. Given to another, its result goes straight to that one's worker."""
        worker = self.workers[number]
        return self._client.submit(
            _on_worker, self.job, worker, work, *arguments, workers=[worker], pure=False
        )

    def gather(self, tasks: Sequence[Future]) -> list[Any]:
        try:
            self._wait(tasks)
            return self._client.gather(tasks, direct=False)
        except KilledWorker as error:
            raise WorkerLostError from error

    def _wait(self, tasks: Sequence[Future]) -> None:
        """A task that is tied to a lost worker would wait for it for ever.

        So would one on a worker that Dask has paused, since it counts mapped pages as memory.
        """
        running_at = time.monotonic()
        for task in tasks:
            while not task.done():
                try:
                    task.exception(timeout=_POLL_SECONDS)
                except TimeoutError:
                    self._check_present()
                    if not (paused := self._client.run_on_scheduler(_paused, self.workers)):
                        running_at = time.monotonic()
                    elif time.monotonic() > running_at + PATIENCE:
                        raise CoterieError(
                            f"Dask has paused the worker {paused[0]} for {PATIENCE} s, at its "
                            "memory limit; start the workers with --memory-limit 0"
                        ) from None

    def _check_present(self) -> None:
        if not set(self.workers) <= set(self._client.nthreads()):
            raise WorkerLostError

    def _await_replacement(self) -> None:
        """A nanny restarts its worker within seconds, and fewer workers would each hold more."""
        count = len(self.workers)
        self.close()
        time.sleep(_POLL_SECONDS)  # for the scheduler to notice the loss too
        with contextlib.suppress(TimeoutError):
            self._client.wait_for_workers(count, timeout=_RESTART_SECONDS)

    def _start(self) -> None:
        self.job, self.workers = uuid.uuid4().hex, live_workers(self._client)
        self._actors = [
            self._client.submit(
                WorkerState, self.job, number, len(self.workers), workers=[worker], actor=True
            )
            for number, worker in enumerate(self.workers)
        ]
        self._wait(self._actors)
        for actor in self._actors:
            if actor.status == "error":
                self._check_present()
                raise CoterieError(f"a Dask worker cannot start its work: {actor.exception()}")


def _paused(workers: list[str], dask_scheduler: Scheduler) -> list[str]:
    states = dask_scheduler.workers.values()
    return [x.address for x in states if x.status == Status.paused and x.address in workers]


def _on_worker(job: str, address: str, work: Callable[..., Result], *arguments: Any) -> Result:
    if (worker := _states.get((job, address))) is None:
        raise WorkerLostError
    try:
        return work(worker, *arguments)
    except OSError as error:  # which the client would take for a broken connection
        raise CoterieError(f"on the Dask worker {address}: {error}") from error


async def _serve(job: str, message: bytes, dask_worker: Worker) -> bytes:
    """The work is done on a task's thread, so that the worker's heartbeat goes on."""
    return await asyncio.get_running_loop().run_in_executor(
        dask_worker.executor, _on_worker, job, dask_worker.address, _execute, message
    )


def _execute(worker: WorkerState, message: bytes) -> bytes:
    dropped, work, arguments = pickle.loads(message)
    for number in dropped:
        worker.levels.pop(number, None)
    return pickle.dumps(work(worker, *arguments), pickle.HIGHEST_PROTOCOL)
