from collections import defaultdict

import numpy as np
import pytest

from coterie.stream.errors import UsageError
from coterie.stream.generators.town import CATEGORIES, Town


def events_of(town):
    events = defaultdict(list)
    for line in b"".join(town.lines()).decode().splitlines():
        kind, *fields = line.split("\t")
        events[kind].append(fields)
    return events


@pytest.mark.parametrize(
    ("people", "venues"), [(2, 1), (9, 40), (300, 2), (1024, 1024), (3000, 1025)]
)
def test_events_name_only_the_towns_people_and_venues(people, venues):
    events = events_of(Town(people, venues))
    users, items = ({fields[0] for fields in events[kind]} for kind in ("user", "item"))
    assert (len(users), len(items)) == (people, venues)
    assert {fields[0] for fields in events["place"]} == items
    assert all({*fields[:2]} <= users for fields in events["friend"] + events["trust"])
    outings = [tuple(fields[:2]) for fields in events["rate"] + events["visit"]]
    assert len(set(outings)) == len(outings) > 0
    assert all(user in users and item in items for user, item in outings)


def test_people_seek_out_and_like_their_planted_taste():
    town = Town()
    events = events_of(town)
    tastes = {town.person(number): [*CATEGORIES][taste] for number, taste in enumerate(town.tastes)}
    categories = {item: category for item, _, category in events["item"]}
    liked = np.array([tastes[user] == categories[item] for user, item, _, _ in events["rate"]])
    stars = np.array([int(fields[2]) for fields in events["rate"]])
    assert liked.mean() > 0.5
    assert stars[liked].mean() > stars[~liked].mean() + 1


def test_the_seed_decides_the_town():
    assert events_of(Town(seed=3)) == events_of(Town(seed=3)) != events_of(Town(seed=4))


@pytest.mark.parametrize(
    "options", [{"people": 1}, {"venues": 0}, {"friends": -1}, {"outings": -1}]
)
def test_impossible_towns_are_refused(options):
    with pytest.raises(UsageError):
        Town(**options)
