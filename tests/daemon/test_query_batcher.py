"""Requests for picks that arrive together."""

import asyncio

from coterie import Coterie, UsageError
from coterie.daemon.query_batcher import QueryBatcher


def test_each_request_gets_its_own_answer_whatever_befalls_the_others(tmp_path):
    asked = [(str(user), {"n": 1 + user % 2}) for user in range(80)]

    async def ask_all(gatherer):
        gatherer.recommend(*asked[0]).cancel()
        wrong = gatherer.recommend("1", {"model": "none such"})
        answers = [gatherer.recommend(*request) for request in asked]
        return await asyncio.gather(wrong, *answers, return_exceptions=True)

    with Coterie.open(tmp_path) as store:
        store.ingest(
            [("visit", user, user * step % 11) for user in range(70) for step in (1, 2, 3)]
        )
        error, *rankings = asyncio.run(ask_all(QueryBatcher(store)))
        assert isinstance(error, UsageError)
        assert [x.to_json() for x in rankings] == [
            store.recommend(user, **options).to_json() for user, options in asked
        ]
