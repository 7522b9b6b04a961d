"""What is asked of any recommender in a comparison, and how Coterie answers through its API."""

import contextlib
import io
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie.api.store import Coterie
from coterie.bench.harness.workload import time_each, time_once
from coterie.bench.recommend.datasets import DataSet, Ratings

Measures = dict[str, float]
Rank = Callable[[np.ndarray, int], np.ndarray]  # users and n, to rows of (user, item), best first
Predict = Callable[[np.ndarray], np.ndarray]  # rows of (user, item), to ratings

LIST_LENGTH = 10
_TIMED_USERS = 301
_HUB_REPEATS = 7


@dataclass(frozen=True)
class Setup:
    """One way to build a store."""

    form: str  # visits or ratings
    partitions: str  # a number, default or scaled
    without: str | None = None

    def __str__(self) -> str:
        return f"as {self.form}, {self.partitions} partition{'s' * (self.partitions != '1')}"

    def count(self, data: DataSet) -> int | None:
        """The number of partitions to ask for. None leaves it to the default cluster size."""
        if self.partitions == "scaled":
            return 16 if len(np.unique(data.whole.pairs[:, 0])) > 1500 else 4
        return None if self.partitions == "default" else int(self.partitions)


class Trial:
    """A temporary store that is being measured."""

    def __init__(self, store: Coterie, data: DataSet, setup: Setup) -> None:
        self.store, self._data, self._setup = store, data, setup

    def add(self, ratings: Ratings) -> None:
        shown = ratings.as_visits() if self._setup.form == "visits" else ratings
        self.store.ingest(shown.lines(), "events", refresh=False)

    def refresh(self) -> float:
        """Returns the seconds that it took."""
        return time_once(self.store.refresh, self._setup.count(self._data)).seconds

    def rank(self, model: str, users: np.ndarray, n: int) -> np.ndarray:
        lines = b"".join(self.store.recommend_all(n, users=users.tolist(), model=model))
        if not lines:
            return np.empty((0, 2), np.int64)
        return np.loadtxt(io.BytesIO(lines), np.int64, delimiter="\t", usecols=(0, 1), ndmin=2)

    def query_costs(self, model: str) -> Measures:
        def many(users: np.ndarray) -> None:
            deque(self.store.recommend_all(LIST_LENGTH, users=users.tolist(), model=model), 0)

        return time_queries(
            self._data, lambda user: self.store.recommend(user, LIST_LENGTH, model=model), many
        )


@contextlib.contextmanager
def open_trial(data: DataSet, setup: Setup, ratings: Ratings) -> Iterator[Trial]:
    """A store that holds these ratings and the data set's context, and is not yet refreshed."""
    settings: dict[str, Any] = {"without": (setup.without,)} if setup.without else {}
    with (
        tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder,
        Coterie.open(folder, **settings) as store,
    ):
        trial = Trial(store, data, setup)
        trial.add(ratings)
        store.ingest(data.context, "events", refresh=False)
        yield trial


def time_queries(
    data: DataSet, one: Callable[[int], object], many: Callable[[np.ndarray], object]
) -> Measures:
    """The cost of a top ten. Every recommender is asked about the same users."""
    users = np.unique(data.train.pairs[:, 0])
    sample = np.random.default_rng(0).permutation(users)[:_TIMED_USERS]
    median = time_each(one, sample.tolist()).seconds
    hub = max(time_each(one, [user] * _HUB_REPEATS).seconds for user in _hubs(data, users))
    return {
        "query_seconds": median,
        "users_per_second": len(users) / time_once(many, users).seconds,
        "hub_over_median": hub / median,
    }


def _hubs(data: DataSet, users: np.ndarray) -> Sequence[int]:
    """Of these users, the one with most ratings and the one with most links."""
    counts = [
        np.bincount(pairs[:, 0], minlength=users[-1] + 1)[users]
        for pairs in (data.train.pairs, data.links)
        if len(pairs)
    ]
    return [int(users[count.argmax()]) for count in counts]
