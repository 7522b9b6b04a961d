"""Attributes of users and items in rating prediction."""

import numpy as np
import pytest

from coterie import Coterie
from coterie.bench.recommend.cold_start import generate_reviews, score_reviews

USERS, ITEMS = 300, 200


def ratings(rule):
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(USERS * ITEMS, 9000, replace=False), ITEMS)
    return np.column_stack([users, items, rule(users, items)])


def matching(users, items):
    return 1 + 4 * (users % 2 == items % 2)


def parities(word, count):
    return [(word, number, "odd" if number % 2 else "even") for number in range(count)]


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path) as store:
        yield store


def test_attributes_alone_bring_a_fit_and_then_count_live(store):
    store.ingest(ratings(matching), "rate")
    store.ingest(parities("user-has", USERS) + parities("item-has", ITEMS))
    store.add("user-has", "ann", "odd")
    store.add("item-has", "cafe", "odd")
    store.add("item-has", "zoo", "even")
    pairs = [("ann", "cafe"), ("ann", "zoo"), ("ann", 1), (0, "cafe"), ("new", "cafe")]
    assert store.predict(pairs) == pytest.approx([5, 1, 5, 1, 3], abs=0.2)
    assert store.recommend("ann", 300, model="factors")[-1].score < 0.1
    store.add("forget", "ann")
    assert store.predict(pairs[:2]) == pytest.approx([3, 3], abs=0.2)


def test_item_attributes_meet_tastes_that_only_ratings_show(store):
    store.ingest(parities("item-has", ITEMS), refresh=False)
    store.ingest(ratings(matching), "rate")
    store.add("item-has", "cafe", "odd")
    even, odd = store.predict([(0, "cafe"), (1, "cafe")])
    assert even < 2 < 4 < odd


@pytest.mark.parametrize("unit", [1, 1e-30, 1e90])
@pytest.mark.filterwarnings("error")
def test_numbers_have_any_scale_and_are_held_to_the_range_seen(store, unit):
    years = [("item-has", x, "year", (1990 + x % 10) * unit) for x in range(ITEMS)]
    store.ingest(years, refresh=False)
    store.ingest(ratings(lambda _, items: items % 10), "rate")
    for name, year in [("middle", 1993 * unit), ("last", 1999 * unit), ("far", 1e308)]:
        store.add("item-has", name, "year", year)
    middle, last, far, unknown = store.predict([(0, x) for x in ("middle", "last", "far", "new")])
    assert (middle, last, unknown) == pytest.approx((3, 9, 4.5), abs=0.3)
    assert far == last
    store.add("rate", 1, "middle", 3)
    assert store.predict([(0, "middle")]) == pytest.approx(middle, abs=0.1)


def test_attributes_that_say_nothing_change_nothing(store):
    rows = ratings(matching)
    store.ingest(rows, "rate")
    before = store.predict(rows[:, :2])
    names = [("user-has", x, f"name {x}") for x in range(USERS)]
    store.ingest([*names, *(("item-has", x, "open") for x in range(ITEMS))])
    assert np.array_equal(store.predict(rows[:, :2]), before)


def test_no_held_out_review_is_trained_on():
    reviews = generate_reviews(np.random.default_rng(0))
    pairs = np.vstack([reviews.train, *reviews.held_out.values()])
    assert 11_800 < len(reviews.train) < 12_200
    assert len(np.unique(pairs, axis=0)) == len(reviews.train) + 7000


def test_reviews_are_solved_with_attributes_and_at_chance_without():
    scores = score_reviews(0, print)
    assert min(*scores["shown"].values(), *scores["vectors"].values()) >= 0.99
    assert min(scores["noisy"].values()) > 0.7
    assert list(scores["hidden"].values())[1:] == pytest.approx([0.5] * 3, abs=0.04)
