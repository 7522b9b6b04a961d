"""The kernels of three-case clustering. They read only per-user state, and load no cluster."""

from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.write.apply_kernels import LinkChanges

# The counters: the id from which to look for a free one; the ids ever used; the merges in this
# batch; and the pool that is taking users, or -1.
LOWEST_FREE, ID_COUNT, MERGES, POOL = range(4)


class Clusters(NamedTuple):
    # For each user:
    label: np.ndarray  # -1 before the first placing, and once forgotten
    degree: np.ndarray  # links
    settled: np.ndarray  # placed by a refresh, from a whole neighbourhood: one edge cannot undo it
    moved: np.ndarray
    # For each cluster id, with enough to spare for those that a batch can found:
    size: np.ndarray
    settled_count: np.ndarray
    merged_into: np.ndarray  # -1, but for a cluster that merged while a batch is being placed
    counters: np.ndarray


@inline
def _found(clusters: Clusters) -> int:
    cluster = clusters.counters[LOWEST_FREE]
    while clusters.size[cluster] or clusters.merged_into[cluster] >= 0:
        cluster += 1
    clusters.counters[LOWEST_FREE] = cluster + 1
    clusters.counters[ID_COUNT] = max(clusters.counters[ID_COUNT], cluster + 1)
    return cluster


@inline
def _home(clusters: Clusters, user: int) -> int:
    """Only the smaller cluster of two merges, so the way here is short."""
    cluster = clusters.label[user]
    while cluster >= 0 and clusters.merged_into[cluster] >= 0:
        cluster = clusters.merged_into[cluster]
    return cluster


@inline
def _shrink(clusters: Clusters, cluster: int, users: int) -> None:
    clusters.size[cluster] -= users
    if clusters.size[cluster] == 0 and clusters.counters[POOL] == cluster:
        clusters.counters[POOL] = -1


@hot
def _move(clusters: Clusters, user: int, target: int) -> None:
    """Move a user to a cluster, or with -1 to none."""
    source = _home(clusters, user)
    if source != target:
        if source >= 0:
            _shrink(clusters, source, 1)
            clusters.settled_count[source] -= clusters.settled[user]
        if target >= 0:
            clusters.size[target] += 1
        clusters.label[user], clusters.moved[user], clusters.settled[user] = target, True, False


@inline
def _pool(clusters: Clusters, user: int, cap: int) -> None:
    pool = clusters.counters[POOL]
    if pool < 0 or clusters.size[pool] >= cap:
        pool = clusters.counters[POOL] = _found(clusters)
    _move(clusters, user, pool)


@inline
def _meet(clusters: Clusters, one: int, other: int, cap: int, merge_ratio: float) -> None:
    """Case 3. Merges and moves stop a quarter short of the cap, so that newcomers still fit.

    Otherwise the halves of a split would soon fill up, and be split again.
    """
    cap -= cap // 4
    if clusters.degree[one] < clusters.degree[other]:
        one, other = other, one
    size, home, other_home = clusters.size, _home(clusters, one), _home(clusters, other)
    small, large = (home, other_home) if size[home] < size[other_home] else (other_home, home)
    if size[small] * merge_ratio < size[large]:
        if size[small] + size[large] <= cap and clusters.settled_count[small] == 0:
            size[large] += size[small]
            _shrink(clusters, small, size[small])
            clusters.merged_into[small] = large
            clusters.counters[MERGES] += 1
    elif (size[home] < cap) & (home != other_home) and not clusters.settled[other]:
        _move(clusters, other, home)


@hot
def place_links(clusters: Clusters, links: LinkChanges, cap: int, merge_ratio: float) -> None:
    """Apply the three cases to each new link. A user with no links counts as unplaced."""
    degree = clusters.degree
    for link in range(len(links.first)):
        ahead = min(link + 12, len(links.first) - 1)
        for user in (links.first[ahead], links.second[ahead]):
            prefetch(degree, user)
            prefetch(clusters.label, user)
        one, other = np.int64(links.first[link]), np.int64(links.second[link])
        if links.old[link] == links.new[link]:
            continue
        if links.old[link] == 0:
            if degree[one] == 0:
                one, other = other, one
            if degree[one] == 0:
                cluster = _found(clusters)
                _move(clusters, one, cluster)
                _move(clusters, other, cluster)
            elif degree[other]:
                _meet(clusters, one, other, cap, merge_ratio)
            elif clusters.size[_home(clusters, one)] < 2 * cap:
                _move(clusters, other, _home(clusters, one))
            else:  # a cluster waits for its split until the batch ends, and must fit a slot then
                _pool(clusters, other, cap)
        change = int(links.new[link] > 0) - int(links.old[link] > 0)
        degree[one] += change
        degree[other] += change
    _relabel_merged(clusters)


@inline
def _relabel_merged(clusters: Clusters) -> None:
    if clusters.counters[MERGES]:
        for user in range(len(clusters.label)):
            home = _home(clusters, user)
            if home != clusters.label[user]:
                clusters.label[user], clusters.moved[user] = home, True
        clusters.merged_into[: clusters.counters[ID_COUNT]] = -1
    clusters.counters[MERGES] = clusters.counters[LOWEST_FREE] = 0


@hot
def pool_unplaced(clusters: Clusters, start: int, cap: int) -> None:
    """Give a home to each user from `start` on who has none."""
    for user in range(start, len(clusters.label)):
        if clusters.label[user] < 0:
            _pool(clusters, user, cap)


@hot
def move_users(clusters: Clusters, users: np.ndarray, to_new_cluster: bool) -> None:
    """Move users to one new cluster, where the settled stay settled, or out of all clusters."""
    target = _found(clusters) if to_new_cluster else -1
    for user in users:
        settled = clusters.settled[user]
        _move(clusters, np.int64(user), target)
        if settled and to_new_cluster:
            clusters.settled[user] = True
            clusters.settled_count[target] += 1


@kernel
def list_members(clusters: Clusters, wanted: np.ndarray) -> np.ndarray:
    """The members of these clusters, one cluster after another, each in rising order."""
    places, total = np.full(clusters.counters[ID_COUNT] + 1, -1, np.int32), 0
    for cluster in wanted:
        places[cluster] = total
        total += clusters.size[cluster]
    members = np.empty(total, np.int32)
    for user, cluster in enumerate(clusters.label):
        if places[cluster] >= 0:
            members[places[cluster]] = user
            places[cluster] += 1
    return members
