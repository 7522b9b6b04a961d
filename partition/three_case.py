"""The kernels of three-case clustering. They read only per-user state, and load no cluster."""

from typing import NamedTuple

import numpy as np

from coterie.stream.fold import LinkChanges
from coterie.stream.jit import hot, inline, kernel

FREE_COUNT, NEXT_ID, POOL = range(3)


class Clusters(NamedTuple):
    # For each user:
    label: np.ndarray  # -1 before the first placing, and once forgotten
    degree: np.ndarray  # links
    settled: np.ndarray  # placed by a refresh, from a whole neighbourhood: one edge cannot undo it
    moved: np.ndarray
    following: np.ndarray  # each cluster is a doubly linked list
    preceding: np.ndarray
    # For each cluster id, of which there can be one more than there are users:
    size: np.ndarray
    settled_count: np.ndarray
    head: np.ndarray
    free: np.ndarray  # a stack of ids to use again
    counters: np.ndarray  # FREE_COUNT, NEXT_ID, and the POOL that is taking users or -1


@inline
def _found(clusters: Clusters) -> int:
    counters = clusters.counters
    if counters[FREE_COUNT]:
        counters[FREE_COUNT] -= 1
        return np.int64(clusters.free[counters[FREE_COUNT]])
    counters[NEXT_ID] += 1
    return counters[NEXT_ID] - 1


@inline
def _link_in(clusters: Clusters, user: int, cluster: int) -> None:
    head = clusters.head[cluster]
    clusters.following[user], clusters.preceding[user] = head, -1
    if head >= 0:
        clusters.preceding[head] = user
    clusters.head[cluster] = user
    clusters.size[cluster] += 1


@hot
def _move(clusters: Clusters, user: int, target: int) -> None:
    """Move a user to a cluster, or with -1 to none."""
    source = clusters.label[user]
    if source == target:
        return
    if source >= 0:
        before, after = clusters.preceding[user], clusters.following[user]
        if before >= 0:
            clusters.following[before] = after
        else:
            clusters.head[source] = after
        if after >= 0:
            clusters.preceding[after] = before
        clusters.size[source] -= 1
        clusters.settled_count[source] -= clusters.settled[user]
        if clusters.size[source] == 0:
            clusters.free[clusters.counters[FREE_COUNT]] = source
            clusters.counters[FREE_COUNT] += 1
            if clusters.counters[POOL] == source:
                clusters.counters[POOL] = -1
    clusters.label[user], clusters.moved[user], clusters.settled[user] = target, True, False
    if target >= 0:
        _link_in(clusters, user, target)


@inline
def _pool(clusters: Clusters, user: int, cap: int) -> None:
    pool = clusters.counters[POOL]
    if pool < 0 or clusters.size[pool] >= cap:
        pool = clusters.counters[POOL] = _found(clusters)
    _move(clusters, user, pool)


@inline
def _meet(clusters: Clusters, one: int, other: int, cap: int, merge_ratio: float) -> None:
    """Case 3. Neither a merge nor a move passes the cap, so a split is never undone and redone."""
    label, size = clusters.label, clusters.size
    small, large = np.int64(label[one]), np.int64(label[other])
    if size[small] > size[large]:
        small, large = large, small
    if size[small] * merge_ratio < size[large]:
        if size[small] + size[large] <= cap and clusters.settled_count[small] == 0:
            while size[small]:
                _move(clusters, np.int64(clusters.head[small]), large)
        return
    if clusters.degree[one] < clusters.degree[other]:
        one, other = other, one
    if size[label[one]] < cap and not clusters.settled[other]:
        _move(clusters, other, np.int64(label[one]))


@hot
def place_links(clusters: Clusters, links: LinkChanges, cap: int, merge_ratio: float) -> None:
    """Apply the three cases to each new link. A user with no links counts as unplaced."""
    label, degree = clusters.label, clusters.degree
    for link in range(len(links.first)):
        one, other = np.int64(links.first[link]), np.int64(links.second[link])
        if links.old[link] == 0:
            if degree[one] == 0:
                one, other = other, one
            if degree[one] == 0:
                cluster = _found(clusters)
                _move(clusters, one, cluster)
                _move(clusters, other, cluster)
            elif degree[other] == 0:
                # A cluster waits for its split until the batch ends, and must fit a slot then.
                if clusters.size[label[one]] < 2 * cap:
                    _move(clusters, other, np.int64(label[one]))
                else:
                    _pool(clusters, other, cap)
            elif label[one] != label[other]:
                _meet(clusters, one, other, cap, merge_ratio)
        change = int(links.new[link] > 0) - int(links.old[link] > 0)
        degree[one] += change
        degree[other] += change


@hot
def pool_unplaced(clusters: Clusters, start: int, cap: int) -> None:
    """Give a home to each user from `start` on who has none."""
    for user in range(start, len(clusters.label)):
        if clusters.label[user] < 0:
            _pool(clusters, user, cap)


@hot
def move_users(clusters: Clusters, users: np.ndarray, to_new_cluster: bool) -> None:
    """Move users to one new cluster, where the settled stay settled, or out of all clusters."""
    target = _found(clusters) if to_new_cluster else np.int64(-1)
    for user in users:
        settled = clusters.settled[user]
        _move(clusters, np.int64(user), target)
        if settled and to_new_cluster:
            clusters.settled[user] = True
            clusters.settled_count[target] += 1


@hot
def index_members(clusters: Clusters) -> None:
    """Rebuild every per-cluster array from the labels."""
    clusters.size[:], clusters.settled_count[:], clusters.head[:] = 0, 0, -1
    end = free = 0
    for user in range(len(clusters.label)):
        cluster = clusters.label[user]
        if cluster >= 0:
            _link_in(clusters, user, cluster)
            clusters.settled_count[cluster] += clusters.settled[user]
            end = max(end, cluster + 1)
    for cluster in range(end - 1, -1, -1):
        clusters.free[free] = cluster
        free += clusters.size[cluster] == 0
    clusters.counters[FREE_COUNT], clusters.counters[NEXT_ID] = free, end


@kernel
def list_members(clusters: Clusters, cluster: int) -> np.ndarray:
    members, user = np.empty(clusters.size[cluster], np.int32), clusters.head[cluster]
    for index in range(len(members)):
        members[index] = user
        user = clusters.following[user]
    return members
