"""The executor that sends tasks to a Dask cluster."""

import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from coterie.spread.client import connect
from coterie.stream.executors import HERE, Executor, Work
from coterie.stream.threads import Result


class DaskExecutor(Executor):
    """Tasks are repeatable, so the scheduler runs those of a lost worker again."""

    grain = 16

    def __init__(self, client: Any) -> None:
        self._client = client
        self.in_flight = 2 * sum(client.nthreads().values()) + 1

    @property
    def inner(self) -> Executor:
        return Executor(threads=1)

    def share(self, value: Any) -> Any:
        """Made by a task, so that it is made again if every worker that had it is lost."""
        return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def start(self, work: Work[Result], shared: Any, task: Any) -> Callable[[], Result]:
        return self._client.submit(_run, work, shared, pickle.dumps(task), pure=False).result

    def map(self, work: Work[Result], shared: Any, tasks: Iterable[Any]) -> Iterator[Result]:
        handle = self.share(shared)
        return self.finish(self.start(work, handle, task) for task in tasks)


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
