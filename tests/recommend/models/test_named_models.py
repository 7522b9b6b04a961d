"""The named models, each against a naive version and a case worked from its definition."""

import itertools
import statistics
from collections import defaultdict

import numpy as np
import pytest

from coterie import Coterie
from coterie.recommend.models import co_raters as coraters
from coterie.recommend.models import paths, pearson


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path, rating_scale=(1, 5)) as store:
        yield store


def tell(store, events):
    store.ingest([tuple(event.split()) for event in events.split(",")], refresh=False)


def scores(store, user, model):
    """What the model itself picks, without the fallbacks."""
    picks = store.recommend(user, 100, model=model)
    return {x.id: x.score for x in picks if x.source in ("global", "category")}


def close_to(expected):
    return pytest.approx({item: x for item, x in expected.items() if x > 1e-30}, rel=1e-5, abs=0)


def liking(value):
    return max(value - 2, 0) / 3


@pytest.fixture
def sample(store):
    """Ratings by user and item, and the categories of each item."""
    random = np.random.default_rng(5)
    ratings = {
        f"u{user}": {f"i{x}": random.uniform(1, 5) for x in random.choice(16, 7, replace=False)}
        for user in range(12)
    }
    categories = {f"i{x}": random.choice(list("abcdef"), x % 4, replace=False) for x in range(20)}
    events = [("rate", user, *rating) for user, own in ratings.items() for rating in own.items()]
    events += [("item", item, "Title", list(own)) for item, own in categories.items()]
    store.ingest(events, refresh=False)
    return ratings, {item: set(own) for item, own in categories.items()}


def naive_paths(ratings, user, longest, through=None):
    """Lists every path."""
    totals = defaultdict(float)

    def extend(item, weight, length):
        for other in through or ratings.keys() - {user}:
            for end, value in ratings[other].items() if item in ratings[other] else ():
                product = weight * liking(ratings[other][item]) * liking(value)
                totals[end] += product * paths.ALPHA ** (length + 2)
                if length + 2 < longest:
                    extend(end, product, length + 2)

    for item, value in ratings[user].items():
        extend(item, liking(value), 1)
    return {item: total for item, total in totals.items() if item not in ratings[user]}


def naive_cosines(ratings, categories, user):
    vectors = {x: np.array([name in own for name in "abcdef"]) for x, own in categories.items()}
    profile = sum(liking(value) * vectors[item] for item, value in ratings[user].items())
    return {
        item: profile @ vector / np.linalg.norm(profile) / np.linalg.norm(vector)
        for item, vector in vectors.items()
        if vector.any() and item not in ratings[user]
    }


def test_paths_worked_from_the_definition(store):
    tell(store, "visit a x, visit a y, visit b x, visit b y, visit b z, visit c z, visit c w")
    alpha = paths.ALPHA
    assert scores(store, "a", "paths") == close_to({"z": 2 * alpha**3})
    # a reaches b in two ways, and b comes back to itself through any of its three items.
    longer = {"z": 2 * alpha**3 + (2 * 3 + 2) * alpha**5, "w": 2 * alpha**5}
    assert scores(store, "a", "paths5") == close_to(longer)
    (pick,) = store.recommend("a", 1, model="paths", explain="all")
    assert [(x.user, x.weight) for x in pick.because] == [("b", pytest.approx(pick.score))]


@pytest.mark.parametrize(("model", "longest"), [("paths", 3), ("paths5", 5)])
def test_paths_match_a_listing(store, sample, model, longest):
    for user in sample[0]:
        assert scores(store, user, model) == close_to(naive_paths(sample[0], user, longest))


@pytest.mark.parametrize(("model", "norm"), [("paths-manhattan", 1), ("paths-euclidean", 2)])
def test_paths_through_the_nearest_match_a_listing(store, sample, monkeypatch, model, norm):
    monkeypatch.setattr(paths, "NEAREST", 3)
    ratings, items = sample
    vectors = {x: np.array([liking(own.get(i, 0)) for i in items]) for x, own in ratings.items()}
    for user, own in vectors.items():
        others = [x for x in vectors if x != user and own @ vectors[x] > 0]
        others.sort(key=lambda x, own=own: np.linalg.norm(own - vectors[x], norm))
        assert scores(store, user, model) == close_to(naive_paths(ratings, user, 3, others[:3]))


def test_a_twin_is_not_among_the_nearest(store, monkeypatch):
    monkeypatch.setattr(paths, "NEAREST", 1)
    tell(store, "visit a x, visit twin x, visit b x, visit b y, visit c x, visit c z, visit c w")
    assert scores(store, "a", "paths-euclidean") == close_to({"y": paths.ALPHA**3})


def test_a_walk_leaves_out_hubs_past_its_budget(store, monkeypatch):
    monkeypatch.setattr(coraters, "MOST_ENTRIES", 5)
    tell(store, "visit a hub, visit a rare, visit b rare, visit b y, visit c hub, visit c z")
    store.ingest([(user, "hub") for user in range(9)], "visit", refresh=False)
    assert scores(store, "a", "paths").keys() == {"y"}


def test_pearson_worked_from_the_definition(store):
    tell(
        store,
        """rate a x 1, rate a y 3, rate a z 5, rate b x 2, rate b y 3, rate b z 4, rate b new 5,
        rate c x 2, rate c y 1, rate c z 3, rate c new 2, rate opposite x 5, rate opposite z 1,
        rate opposite new 1, rate once x 1, rate once other 5""",
    )
    # b correlates by 1 and c by 1/2, over three items each. One shared item is no match.
    assert scores(store, "a", "pearson") == close_to({"new": liking((5 + 2 / 2) / 1.5)})


@pytest.mark.parametrize("nearest", [2, 40])
def test_pearson_matches_a_naive_version(store, sample, monkeypatch, nearest):
    monkeypatch.setattr(pearson, "NEAREST", nearest)
    ratings, items = sample
    similar = defaultdict(list)
    for user, other in itertools.permutations(ratings, 2):
        shared = [(x, ratings[other][i]) for i, x in ratings[user].items() if i in ratings[other]]
        if len(shared) > 1 and (correlation := statistics.correlation(*np.array(shared).T)) > 0:
            similar[user].append((correlation * len(shared) / (len(shared) + 25), other))
    for user, own in ratings.items():
        picked = scores(store, user, "pearson")
        for item in items.keys() - own.keys():
            raters = [(x, ratings[v][item]) for x, v in similar[user] if item in ratings[v]]
            weights = sorted((round(x, 9) for x, _ in raters), reverse=True)
            if len(raters) > nearest and weights[nearest - 1] == weights[nearest]:
                continue  # either of two equals may be heard
            weights, values = np.array(sorted(raters)[-nearest:] or [(1, 1)]).T
            expected = liking(np.average(values, weights=weights))
            assert picked.get(item, 0) == pytest.approx(expected, abs=1e-6)


def test_content_worked_from_the_definition(store):
    tell(
        store,
        """item x X jazz|bar, item y Y Bar, item z Z gym, item p P jazz, item q Q bar|zoo,
        item r R gym, item s, rate a x 5, rate a y 3.5, rate a z 1""",
    )
    length = np.hypot(1, 1.5)
    assert scores(store, "a", "content") == close_to({"p": 1 / length, "q": 1.5 / length / 2**0.5})
    store.add("item", "r", "R", "jazz")
    assert scores(store, "a", "content")["r"] == pytest.approx(1 / length)


def test_content_matches_a_naive_version(store, sample):
    for user in sample[0]:
        assert scores(store, user, "content") == close_to(naive_cosines(*sample, user))


def test_top_categories_worked_from_the_definition(store):
    for category, value in zip("abcd", (5, 4, 3, 2.5), strict=True):
        tell(store, f"item {category}1 T {category}, item {category}2 T {category}")
        store.add("rate", "ann", f"{category}1", value)
    tell(store, "rate bob c2 5, rate cat c2 5, rate bob a2 3.5, rate bob d2 5")
    expected = {"c2": 2.001 / 7, "a2": 0.501 / 6, "b2": 0.001 / 5}
    assert scores(store, "ann", "content-top3") == close_to(expected)


def test_top_categories_match_a_naive_version(store, sample):
    ratings, categories = sample
    for user, own in ratings.items():
        values = {x: [own[i] for i in own if x in categories[i]] for x in "abcdef"}
        means = {name: np.mean(x) for name, x in values.items() if x}
        third = sorted(means.values())[-3:][0]
        sure, tied = ({x for x in means if means[x] > third + gap} for gap in (1e-9, -1e-9))
        picked = scores(store, user, "content-top3")
        for item in categories.keys() - own.keys():
            given = [x[item] for x in ratings.values() if item in x]
            merit = (len(given) * liking(np.mean(given or [0])) + 0.001) / (len(given) + 5)
            if not categories[item] & tied:
                assert item not in picked
            elif categories[item] & sure or len(tied) <= 3:
                assert picked[item] == pytest.approx(merit, 1e-5)


def test_hybrid_picks_an_item_that_nobody_has_rated(store):
    tell(store, "item x X jazz, item new N jazz|bar, visit a x, visit b x, visit b y")
    picks = store.recommend("a", model="hybrid", explain="all")
    assert [(x.id, x.score, x.source, [r.weight for r in x.because]) for x in picks] == [
        ("y", 0.5, "global", [0.5]),
        ("new", pytest.approx(0.5 / 2**0.5), "category", []),
    ]


def test_hybrid_matches_a_naive_version(store, sample):
    ratings, categories = sample
    for user in ratings:
        walked, matched = naive_paths(ratings, user, 3), naive_cosines(*sample, user)
        best = max(walked.values())
        expected = {x: (walked.get(x, 0) / best + matched.get(x, 0)) / 2 for x in categories}
        assert scores(store, user, "hybrid") == close_to(expected)


def test_factors_rank_by_the_predicted_rating(store, sample):
    store.refresh()
    for user, own in sample[0].items():
        items = sorted(sample[1].keys() - own.keys())
        places = (store.predict([(user, item) for item in items]) - 1) / 4
        assert scores(store, user, "factors") == close_to(dict(zip(items, places, strict=True)))
