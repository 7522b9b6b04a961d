"""A user's neighbours in the default model: the learned ones, co-raters, and friends."""

from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.preference import endorsement
from coterie.recommend.ranking.relations import Relations, trust_factor
from coterie.recommend.ranking.top_k import strongest
from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.store.pages import END, Cursor, fetch_rows, read_around, read_row, row_bound
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import FRIENDSHIP, TRUST_GIVEN, VALUE, link_weight

MOST_FRIENDS = 128
SHORT_HISTORY = 10  # under this, friends of friends count too
OWN_PATHS = 2.0  # and a friend counts as this many paths through a friend
MOST_CO_RATERS = 24
_MOST_READ = 1 << 13  # entries, in search of either
_DAMPING = np.maximum(np.arange(1024, dtype=np.float32), 1) ** np.float32(-0.3)


class People(NamedTuple):
    """What is read about users, and scratch with a place for each, all zero between queries."""

    relations: Relations
    neighbors: Cursor
    raters: Cursor
    degrees: np.ndarray
    rating_counts: np.ndarray
    sums: np.ndarray


class NeighborBuffer(NamedTuple):
    """Room for one user's neighbours."""

    users: np.ndarray
    weights: np.ndarray
    tie: np.ndarray  # scratch for `trust_factor`


@inline
def _collect(
    people: People, user: int, other: int, weight: float, collected: NeighborBuffer, end: int
) -> int:
    collected.users[end] = other
    collected.weights[end] = weight * trust_factor(people.relations, user, other, collected.tie)
    return end + (collected.weights[end] > 0)


@kernel
def _collect_strongest(
    people: People,
    user: int,
    found: np.ndarray,
    most: int,
    factor: float,
    collected: NeighborBuffer,
    end: int,
) -> int:
    """Collect the users with the greatest sums, who share `factor`, and clear the sums."""
    sums = np.empty(len(found), np.float32)
    for at, other in enumerate(found):
        sums[at], people.sums[other] = people.sums[other] * (other != user), 0
    best, total = strongest(sums, most), 1e-30
    for at in best:
        total += float(sums[at])
    for at in best:
        if sums[at] > 1e-12:  # less is only the mark of having been found
            end = _collect(people, user, found[at], sums[at] * factor / total, collected, end)
    return end


@inline
def collect_learned(people: People, user: int, collected: NeighborBuffer) -> int:
    end = 0
    for entry in range(read_row(people.neighbors, user)):
        other, weight = people.neighbors.columns[entry], people.neighbors.values[entry, 0]
        end = _collect(people, user, other, weight, collected, end)
    return end


@kernel
def collect_co_raters(
    people: People,
    user: int,
    items: np.ndarray,
    likings: np.ndarray,
    scale: Scale,
    collected: NeighborBuffer,
    end: int,
) -> int:
    """A live walk through items that nothing fitted covers, for a share of the weight."""
    raters, count, read = people.raters, 0, 0
    found = np.empty(_MOST_READ + 1, np.int32)
    for at, item in enumerate(items):
        if likings[at] == 0 or (read and read + row_bound(raters, item) > _MOST_READ):
            continue
        length = read_around(raters, item, END, _MOST_READ)  # the users who came last
        for entry in range(length):
            other = found[count] = raters.columns[entry]
            count += people.sums[other] == 0
            liked = endorsement(raters.values[entry, VALUE], scale)
            people.sums[other] += likings[at] * liked / np.sqrt(length) + 1e-20
        read += length
    factor = 0.2 * collected.weights[:end].sum() if end else 1.0
    return _collect_strongest(people, user, found[:count], MOST_CO_RATERS, factor, collected, end)


@inline
def _closeness(people: People, entry: int) -> float:
    """Of a tie in the cursor. Being trusted says half as much as trusting; a hub says little."""
    ties = people.relations.ties
    if link_weight(ties.values, entry) == 0 or ties.values[entry, TRUST_GIVEN] < 0:
        return 0.0
    chosen = ties.values[entry, FRIENDSHIP] > 0 or ties.values[entry, TRUST_GIVEN] > 0
    return (1.0 if chosen else 0.5) / np.sqrt(people.degrees[ties.columns[entry]])


@inline
def hub_damping(count: int) -> np.float32:
    """`count` to the power -0.3, which takes ten times as long to compute as to look up."""
    if count < len(_DAMPING):
        return _DAMPING[np.uint32(count)]
    return np.float32(count) ** np.float32(-0.3)


@kernel
def collect_friends(
    people: People, user: int, wider: bool, collected: NeighborBuffer, end: int
) -> int:
    """A user's links, in any partition, or with `wider` the closest of them and of their links."""
    ties, start, count = people.relations.ties, end, 0
    room = _MOST_READ + MOST_FRIENDS + 1 if wider else 0
    found, paths = np.empty(room, np.int32), np.empty(room, np.float32)
    length = read_row(ties, user)
    for entry in range(length - 1, -1, -max(1, -(-length // MOST_FRIENDS))):
        other, weight = ties.columns[entry], _closeness(people, entry)
        if weight > 0:
            end = _collect(people, user, other, weight, collected, end)
            if wider:
                found[count], paths[count] = other, OWN_PATHS * weight
                count += 1
    if not wider:
        return end
    fetch_rows(ties, collected.users[start:end])
    read = 0
    for at in range(start, end):
        if read + row_bound(ties, collected.users[at]) <= _MOST_READ:
            length = read_row(ties, collected.users[at])
            read += length
            for entry in range(length):
                place = np.uint32(count)
                found[place], paths[place] = ties.columns[entry], collected.weights[at] + 1e-20
                prefetch(people.rating_counts, found[place])
                distrusted = ties.values[entry, TRUST_GIVEN] < 0
                count += (link_weight(ties.values, entry) > 0) & (not distrusted)
    count = _sum_paths(people, found[:count], paths)
    return _collect_strongest(people, user, found[:count], MOST_FRIENDS, 1.0, collected, start)


@hot
def _sum_paths(people: People, found: np.ndarray, paths: np.ndarray) -> int:
    """Move the distinct users who have ratings to the front, with sums. Returns their number."""
    rated = count = 0
    for at, other in enumerate(found):
        found[np.uint32(rated)], paths[np.uint32(rated)] = other, paths[at]
        rated += people.rating_counts[np.uint32(other)] > 0
    for at in range(rated):
        other = np.uint32(found[at])
        prefetch(people.degrees, other)
        found[np.uint32(count)] = other
        count += people.sums[other] == 0
        people.sums[other] += paths[at]
    for other in found[:count]:
        people.sums[np.uint32(other)] *= hub_damping(people.degrees[np.uint32(other)])
    return count
