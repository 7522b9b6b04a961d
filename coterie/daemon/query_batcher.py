"""Answering together the requests for picks that arrive together.

The model's arrays then stay in the processor's cache from one user to the next, and the loop gives
up the interpreter once for them all.
"""

import asyncio
from typing import Any

from coterie.api.store import Coterie
from coterie.recommend.ranking.results import Ranking

_MOST_USERS = 32  # bounds the time for which the first waits on the last

_Waiting = list[tuple[str, asyncio.Future[Ranking]]]


class QueryBatcher:
    """For the loop's thread alone. A request waits only for those that have been read already."""

    def __init__(self, store: Coterie) -> None:
        self._store = store
        self._open: dict[tuple[Any, ...], _Waiting] = {}

    def recommend(self, user: str, options: dict[str, Any]) -> asyncio.Future[Ranking]:
        loop, key = asyncio.get_running_loop(), tuple(options.items())
        if key not in self._open or len(self._open[key]) == _MOST_USERS:
            self._open[key] = []
            loop.call_soon(self._answer, key, self._open[key])
        self._open[key].append((user, answer := loop.create_future()))
        return answer

    def _answer(self, key: tuple[Any, ...], waiting: _Waiting) -> None:
        self._open.pop(key, None)
        waiting = [(user, answer) for user, answer in waiting if not answer.cancelled()]
        try:
            rankings = self._store.recommend_each([user for user, _ in waiting], **dict(key))
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for (_, answer), ranking in zip(waiting, rankings, strict=True):
                answer.set_result(ranking)
