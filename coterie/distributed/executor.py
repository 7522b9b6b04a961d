"""The executor that sends tasks to a Dask cluster."""

import contextlib
import io
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from coterie.distributed.client import connect, live_workers
from coterie.stream.runtime.executor import HERE, Executor, Work
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.threads import Result
from coterie.stream.store.table import Run


class DaskExecutor(Executor):
    """Tasks are repeatable, so the scheduler runs those of a lost worker again."""

    grain = 16

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads_of: dict[str, int] = client.nthreads()
        self._long_task: Any = None
        self._sent: weakref.WeakKeyDictionary[Run, Any] = weakref.WeakKeyDictionary()
        self.in_flight = 2 * sum(self._threads_of.values()) + 1

    @property
    def inner(self) -> Executor:
        return Executor(threads=1)

    def share(self, value: Any) -> Any:
        """Made by a task, so that it is made again if every worker that had it is lost."""
        return self._submit(_unpack, *self._pack(value))

    def _pack(self, value: Any) -> list[Any]:
        """A pickle, and the runs of its tables. Stages read the same runs, so each is sent once."""
        (packer := _Packer(file := io.BytesIO())).dump(value)
        for run in packer.runs:
            if run not in self._sent:
                self._sent[run] = self._submit(pickle.loads, pickle.dumps(run))
        return [file.getvalue(), *(self._sent[run] for run in packer.runs)]

    def start(self, work: Work[Result], shared: Any, task: Any) -> Callable[[], Result]:
        return partial(self._result, self._submit(_run, work, shared, pickle.dumps(task)))

    @contextlib.contextmanager
    def meanwhile(
        self,
        work: Callable[[Any, Progress], Result],
        task: Any,
        progress: Progress,
        then: Callable[[Result], None],
    ) -> Iterator[None]:
        first = list(self._threads_of)[:1]
        self._long_task = self._submit(_run_long, work, *self._pack(task), workers=first)
        yield
        then(self._result(self._long_task))

    def _result(self, future: Any) -> Any:
        """With no worker left, Dask would wait for ever."""
        while not future.done():
            try:
                future.exception(timeout=1)
            except TimeoutError:
                live_workers(self._client)
        return future.result()

    def map(self, work: Work[Result], shared: Any, tasks: Iterable[Any]) -> Iterator[Result]:
        handle = self.share(shared)
        return self.finish(self.start(work, handle, task) for task in tasks)

    def _submit(self, *call: Any, workers: list[str] | None = None) -> Any:
        """Dask would queue short tasks behind the long one, whose length it cannot know."""
        if self._long_task is not None and not self._long_task.done():
            workers = [x for i, (x, n) in enumerate(self._threads_of.items()) if i or n > 1]
        return self._client.submit(
            *call, pure=False, workers=workers or None, allow_other_workers=bool(workers)
        )


class _Packer(pickle.Pickler):
    """Leaves out runs, and writes their places in `runs` instead."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.runs: dict[Run, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        return self.runs.setdefault(value, len(self.runs)) if isinstance(value, Run) else None


class _Unpacker(pickle.Unpickler):
    runs: tuple[Run, ...]

    def persistent_load(self, place: int) -> Run:
        return self.runs[place]


def _unpack(packed: bytes, *runs: Run) -> Any:
    unpacker = _Unpacker(io.BytesIO(packed))
    unpacker.runs = runs
    return unpacker.load()


def _run_long(work: Callable[[Any, Progress], Result], task: bytes, *runs: Run) -> Result:
    return work(_unpack(task, *runs), quietly)


def _run(work: Work[Result], shared: Any, task: bytes) -> Result:
    return work(shared, pickle.loads(task))


@contextlib.contextmanager
def executor_for(client: Any) -> Iterator[Executor]:
    """`client` is a Dask client, its scheduler's address, "local:N", or None for this process."""
    if client is None:
        yield HERE
        return
    with connect(client) as connected:
        yield DaskExecutor(connected)
