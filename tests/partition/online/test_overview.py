from collections import Counter

import numpy as np
import pytest

from coterie.api.store import Coterie
from coterie.partition.online.overview import PartitionMap, map_partitions
from coterie.stream.errors import InputError
from coterie.stream.store.folder import Store
from coterie.stream.store.view import View

PAIRS = np.random.default_rng(0).integers(300, size=(1500, 2)).tolist()
LINKS = {frozenset(map(str, pair)) for pair in PAIRS if pair[0] != pair[1] and 0 not in pair}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A store's folder, and the members of each partition."""
    folder = tmp_path_factory.mktemp("atlas")
    events = [("friend", *pair) for pair in PAIRS if pair[0] != pair[1]]
    events += [("trust", 1, "foe", -1), ("forget", 0)]
    with Coterie.open(folder, max_cluster_size=16) as store:
        store.ingest(events, refresh=False)
        return folder, {x: store.members(x, n=99) for x in store.partitions()}


@pytest.mark.parametrize("most", [1, 8, 1024])
def test_the_map_agrees_with_counting_each_link(stored, most):
    folder, members = stored
    home = {user: partition for partition, users in members.items() for user in users}
    between = Counter(frozenset(home[user] for user in link) for link in LINKS)
    store = Store(folder, False)
    with View(store) as view:
        atlas = map_partitions(view, most)
    store.close()

    largest = sorted(members, key=lambda x: (-len(members[x]), x))[:most]
    assert [region.id for region in atlas.partitions] == largest
    assert atlas.omitted == len(members) - len(largest)
    assert all(between[frozenset((x.first, x.second))] == x.links > 0 for x in atlas.borders)
    for region in atlas.partitions:
        outer = {x: between[frozenset((region.id, x))] for x in members if x != region.id}
        assert region.users == len(members[region.id])
        assert region.inner_links == between[frozenset([region.id])]
        assert region.outer_links == sum(outer.values())
        heaviest = sorted((outer[x] for x in largest if outer.get(x)), reverse=True)
        drawn = [x.links for x in atlas.borders if region.id in (x.first, x.second)]
        assert drawn[:5] == heaviest[:5]


def test_members_come_with_the_most_links_first(stored):
    folder, members = stored
    degrees = Counter(user for link in LINKS for user in link)
    for users in members.values():
        assert users == sorted(users, key=lambda user: -degrees[user])
        assert "0" not in users
    partition = max(members, key=lambda x: len(members[x]))
    with Coterie.open(folder) as store:
        assert store.members(partition, n=2, offset=1) == members[partition][1:3]
        with pytest.raises(InputError, match="no partition"):
            store.members(-1)


def test_an_empty_store_has_an_empty_map(tmp_path):
    with Coterie.open(tmp_path) as store:
        assert store.partition_map() == PartitionMap([], [], 0)
