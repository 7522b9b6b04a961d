"""Popularity, as it follows a store from commit to commit."""

import numpy as np

from coterie import Coterie
from coterie.recommend.ranking.fallbacks import item_pool
from coterie.recommend.ranking.filters import Query
from coterie.recommend.ranking.popularity import popularity
from coterie.stream.store.folder import Store
from coterie.stream.store.view import View


def test_following_commits_equals_starting_afresh(tmp_path):
    random = np.random.default_rng(0)
    with Coterie.open(tmp_path) as store:
        store.ingest(np.column_stack([np.arange(500) % 7, np.arange(500)]), "visit", refresh=False)
        opened = Store(tmp_path, create=False)
        follower = View(opened)
        for step in range(60):
            user, item = random.integers([7, 12]).tolist()
            events = [("rate", user, item, step % 11), ("unrate", user, item), ("forget", user)]
            store.add(*[*events, ("visit", user, f"new{step}")][random.integers(4)])
            if step % 3:
                with follower, View(opened) as fresh:
                    assert np.array_equal(follower.derived(popularity), fresh.derived(popularity))
        opened.close()


def test_a_commit_that_edits_no_rating_or_item_keeps_the_pools(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest([("visit", "ann", "cafe"), ("item", "cafe", "Cafe", "Food")], refresh=False)
        opened = Store(tmp_path, create=False)
        view = View(opened)

        def pools():
            with view:
                return item_pool(view, Query()), item_pool(view, Query(category="food"))

        before = pools()
        store.add("friend", "ann", "bob")
        assert all(old is new for old, new in zip(before, pools(), strict=True))
        opened.close()
