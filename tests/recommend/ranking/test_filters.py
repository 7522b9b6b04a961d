"""Paging, and the filters by category and by place."""

import numpy as np
import pytest

from coterie import Coterie, UsageError
from coterie.recommend.ranking.filters import EARTH_KM

ITEMS = 700
RANDOM = np.random.default_rng(0)
PLACES = RANDOM.uniform([-90, -180], [90, 180], (ITEMS, 2))
VISITS = RANDOM.integers([30, ITEMS], size=(600, 2))
CATEGORIES = ["Café|Bar", "bar", "Barber", "Zoo| CAFÉ"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Coterie.open(tmp_path_factory.mktemp("town")) as store:
        events = [("item", item, "A title", CATEGORIES[item % 4]) for item in range(ITEMS)]
        events += [("place", item, *place) for item, place in enumerate(PLACES.tolist())]
        events += [("friend", user, user + 1) for user in range(29)]
        store.ingest([*events, ("hide", 0), ("item", "nowhere")], refresh=False)
        store.ingest(VISITS, "visit")
        yield store


def ids(picks):
    return [pick.id for pick in picks]


def unseen(user, items):
    return sorted(map(str, set(items) - {0} - set(VISITS[VISITS[:, 0] == user, 1].tolist())))


@pytest.mark.parametrize("filters", [{}, {"category": "bar"}, {"near": (0, 0), "within": 9000}])
def test_pages_make_up_one_long_list(store, filters):
    for ask, whom in ((store.recommend, 3), (store.recommend, "nobody"), (store.favorites, None)):
        whom = store.recommend(3).partition if whom is None else whom
        whole = ask(whom, 800, **filters)
        pages = [ask(whom, 37, offset=offset, **filters) for offset in range(0, 800, 37)]
        assert ids(pick for page in pages for pick in page) == ids(whole)
        assert len(pages[0]) == 37


def test_a_category_matches_whole_names_in_any_case(store):
    expected = unseen(3, (item for item in range(ITEMS) if item % 4 in (0, 3)))
    assert sorted(ids(store.recommend(3, ITEMS, category="CAFé"))) == expected
    unknown = store.recommend(3, category="Ba")
    assert (unknown, unknown.note) == ([], "no item has the category 'Ba'")
    assert store.recommend(3, category="BAR").note is None


@pytest.mark.parametrize("near", [(0, 180), (-20, -179), (89, 5), (48.9, 2.4)])
@pytest.mark.parametrize("within", [2500, 30_000])
def test_nearby_is_by_the_great_circle(store, near, within):
    latitudes, longitudes = np.radians([near, *PLACES]).T
    flat = np.cos(latitudes)
    points = np.array([flat * np.cos(longitudes), flat * np.sin(longitudes), np.sin(latitudes)])
    distances = EARTH_KM * np.arccos(points[:, 0] @ points[:, 1:])
    expected = unseen(3, np.flatnonzero(distances <= within).tolist())
    assert sorted(ids(store.recommend(3, 800, near=near, within=within))) == expected != []


def test_rows_for_many_take_the_same_filters(store):
    page = {"n": 5, "offset": 3, "category": "zoo", "near": (0, 180), "within": 8000}
    rows = b"".join(store.recommend_all(users=[3, "nobody"], **page)).decode().splitlines()
    single = [[user, x.id] for user in ("3", "nobody") for x in store.recommend(user, **page)]
    assert [row.split("\t")[:2] for row in rows] == single
    assert len(rows) == 10


def test_filters_follow_each_commit(tmp_path):
    with Coterie.open(tmp_path) as store:
        for event, expected in [
            (("item", "a", "A", "Bar"), []),
            (("place", "a", 1, 180), ["a"]),
            (("item", "b", "B", "Zoo"), ["a"]),
            (("place", "b", 1, -180), ["a"]),
            (("item", "b", "B", "Bar"), ["a", "b"]),
            (("visit", "x", "b"), ["b", "a"]),
            (("hide", "b"), ["a"]),
            (("place", "a", 2, 180), []),
        ]:
            store.add(*event)
            assert ids(store.recommend("ann", category="bar", near=(1, 180), within=0)) == expected


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"offset": -1}, "offset is -1"),
        ({"near": (1, 2)}, "go together"),
        ({"within": 5}, "go together"),
        ({"near": (91, 0), "within": 5}, "latitude"),
        ({"near": "12", "within": 5}, "latitude"),
        ({"near": (1, 2, 3), "within": 5}, "latitude"),
        ({"near": (1, 2), "within": np.nan}, "within is nan"),
    ],
)
def test_wrong_arguments(store, wrong, message):
    with pytest.raises(UsageError, match=message):
        store.recommend(3, **wrong)
