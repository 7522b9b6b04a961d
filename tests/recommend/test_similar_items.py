"""Similar items."""

import numpy as np
import pytest

from coterie import Coterie, InputError
from coterie.recommend.similar_items import MOST_RATERS, SHRINKAGE


def test_scores_are_shrunk_cosines(tmp_path):
    visits = np.random.default_rng(0).random((40, 15)) < 0.3
    shared, counts = visits.T.astype(int) @ visits, visits.sum(axis=0)
    cosines = shared / (np.sqrt(np.outer(counts, counts)) + SHRINKAGE)
    with Coterie.open(tmp_path) as store:
        store.ingest(np.argwhere(visits), "visit", refresh=False)
        for item in range(15):
            found = {int(x.id): x.score for x in store.similar(item, 15) if x.source == "global"}
            others = set(np.flatnonzero(shared[item]).tolist()) - {item}
            assert found == pytest.approx({other: cosines[item, other] for other in others})


def test_categories_then_popularity_fill_the_list(tmp_path):
    events = """item cafe Cafe Food|Coffee, item bar Bar food, item deli Deli coffee|FOOD|Cheap,
        item shut Shut Food, hide shut, rate a cafe 5, rate a zoo 5, rate a shut 5, rate a dump 1,
        visit b mall"""
    with Coterie.open(tmp_path) as store:
        store.ingest([tuple(event.split()) for event in events.split(",")], refresh=False)
        found = store.similar("cafe")
        assert [(x.id, x.source) for x in found] == [
            ("zoo", "global"),
            ("deli", "category"),
            ("bar", "category"),
            ("mall", "popular"),
            ("dump", "popular"),
        ]
        assert store.similar("cafe", 2, offset=2) == found[2:4]
        store.add("forget", "a")
        assert store.similar("cafe", 1)[0].id == "deli"
        with pytest.raises(InputError, match="no item 'moon'"):
            store.similar("moon")


def test_a_sample_stands_for_the_raters_of_a_hub(tmp_path):
    users = np.arange(5 * MOST_RATERS)
    half = np.random.default_rng(0).permutation(users)[: len(users) // 2]
    visits = [np.column_stack([users, 0 * users]), np.column_stack([half, 0 * half + 1])]
    with Coterie.open(tmp_path) as store:
        store.ingest(np.vstack(visits), "visit", refresh=False)
        assert store.similar(0)[0].score == pytest.approx(0.5**0.5, 0.1)
