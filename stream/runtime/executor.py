"""Where independent tasks run. This one uses our own threads; another sends them to Dask."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.threads import Result, in_order

Work = Callable[[Any, Any], Result]  # of what the tasks share, and one task. It may be pickled


class Executor:
    """Results come in the order of their tasks, and are the same on every executor."""

    grain = 1  # how many times larger a task should be than one that suits a thread
    in_flight = 1

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads

    @property
    def inner(self) -> "Executor":
        """For work inside a task that `start` began."""
        return self

    def share(self, value: Any) -> Any:
        """A handle to give to `start`, so that the value is sent only once."""
        return value

    def start(self, work: Work[Result], shared: Any, task: Any) -> Callable[[], Result]:
        """Begin a task, and return what waits for it. `task` is not read once this returns."""
        result = work(shared, task)
        return lambda: result

    def finish(self, started: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """The results of tasks that `started` begins as it is read, a bounded number at a time."""
        waiting: deque[Callable[[], Result]] = deque()
        for wait in started:
            waiting.append(wait)
            if len(waiting) >= self.in_flight:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()

    @contextlib.contextmanager
    def meanwhile(
        self,
        work: Callable[[Any, Progress], Result],
        task: Any,
        progress: Progress,
        then: Callable[[Result], None],
    ) -> Iterator[None]:
        """Run one long task by the end of the block, and pass on its result.

        Here it runs first, since it has threads of its own, and its memory is then free again.
        """
        then(work(task, progress))
        yield

    def map(self, work: Work[Result], shared: Any, tasks: Iterable[Any]) -> Iterator[Result]:
        return in_order(partial(work, shared), tasks, self._threads)


HERE = Executor()
