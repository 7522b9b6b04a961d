"""Work that goes on beside a measurement."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def in_background(work: Callable[[threading.Event], object]) -> Iterator[None]:
    """`work` must return once its event is set. If it fails, so does the measurement."""
    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(work, finished)
        try:
            yield
        finally:
            finished.set()
    outcome.result()
