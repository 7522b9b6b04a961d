"""Edge floating: predicted edges between users of a cluster who like the same things.

Where A-B and B-C both weigh more than the threshold, A-C is floated if it does too, and can then
start further ones. Such chains reach only friends of friends, so each user also floats edges to
the members who agree with them most, however far away. Floated edges are never links.
"""

from typing import NamedTuple

import numpy as np

from coterie.partition.online.trust_weight import NEUTRAL, trust_weight, vote, weight_from
from coterie.stream.graph.csr import Graph, edges_of
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import VALUE
from coterie.stream.store.table import TableSpec, sort_entries

FLOATED = TableSpec("floated", 1, whole_rows=True)  # user by user: the trust weight
# The users nearest in taste across all clusters, and their similarity. Regrouping follows them.
TASTE_KNN = TableSpec("kindred", 1, whole_rows=True)

THRESHOLD = NEUTRAL
BY_CHAIN = 10  # each user keeps this many of the strongest edges found by chains,
BY_TASTE = 30  # and this many of the strongest others
CHAIN_STEPS = 4096  # the links that one user's chains may try: it bounds the work near hubs
MOST_RATERS = 2048  # of one item in a cluster, past which it suggests nobody by taste


class _Raters(NamedTuple):
    """A cluster's ratings by item. Rating e of its rows is on the item in starts[e]:stops[e]."""

    starts: np.ndarray
    stops: np.ndarray
    members: np.ndarray
    values: np.ndarray


def float_edges(
    links: Graph, ratings: SparseRows, scale: Scale, by_taste: int = BY_TASTE
) -> SparseRows:
    """The floated edges of each member, which replace those they had."""
    members = ratings.ids
    owners = np.repeat(np.arange(len(members), dtype=np.int32), np.diff(ratings.offsets))
    order = stable_order(ratings.columns)
    items = ratings.columns[order]
    starts, stops = (np.searchsorted(items, ratings.columns, side) for side in ("left", "right"))
    raters = _Raters(starts, stops, owners[order], ratings.values[order, VALUE])
    counts, others, weights = _float(links, ratings, raters, scale, by_taste)
    floated = sort_entries(np.repeat(members, counts), members[others], weights[:, None])
    return SparseRows(members, np.append(0, np.cumsum(counts)), floated.columns, floated.values)


@inline
def _weigh(ratings: SparseRows, one: int, other: int, scale: Scale) -> float:
    first = slice(ratings.offsets[one], ratings.offsets[one + 1])
    second = slice(ratings.offsets[other], ratings.offsets[other + 1])
    return trust_weight(
        (ratings.columns[first], ratings.values[first]),
        (ratings.columns[second], ratings.values[second]),
        scale,
    )


@hot
def _weigh_all(
    ratings: SparseRows,
    raters: _Raters,
    user: int,
    scale: Scale,
    tallies: np.ndarray,
    weights: np.ndarray,
) -> bool:
    """Fill in a user's weight to each member. False if a crowded item was left out of them."""
    tallies[:] = 0  # common items in the high half, similar ones in the low
    exact = True
    for entry in range(ratings.offsets[user], ratings.offsets[user + 1]):
        if raters.stops[entry] - raters.starts[entry] > MOST_RATERS:
            exact = False
            continue
        value = ratings.values[entry, VALUE]
        for at in range(raters.starts[entry], raters.stops[entry]):
            similar = vote(value, raters.values[at], scale) > 0
            tallies[np.uint32(raters.members[at])] += (1 << 32) + similar
    own = ratings.offsets[user + 1] - ratings.offsets[user]
    for other in range(len(weights)):
        common, similar = tallies[other] >> 32, tallies[other] & 0xFFFFFFFF
        count = ratings.offsets[other + 1] - ratings.offsets[other]
        weights[other] = weight_from(2 * similar - common, common, own, count)
    return exact


@inline
def _keep_strongest(kept: np.ndarray, count: int, other: int, weights: np.ndarray) -> int:
    """Insert into `kept[:count]`, which is ordered by falling weight. Returns the new count."""
    at = count
    while at > 0 and weights[kept[at - 1]] < weights[other]:
        if at < len(kept):
            kept[at] = kept[at - 1]
        at -= 1
    if at < len(kept):
        kept[at] = other
    return min(count + 1, len(kept))


@kernel
def _float(
    links: Graph, ratings: SparseRows, raters: _Raters, scale: Scale, by_taste: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = len(ratings.ids)
    strong = np.zeros(len(links.neighbors), np.bool_)
    for user in range(size):
        for at, other in enumerate(edges_of(links, user)[0]):
            strong[links.starts[user] + at] = _weigh(ratings, user, other, scale) > THRESHOLD

    counts, end = np.zeros(size, np.int64), 0
    others = np.empty(size * (BY_CHAIN + by_taste), np.int32)
    floated = np.empty(len(others))
    tallies, weights = np.empty(size, np.int64), np.empty(size)
    reached, taken = np.full(size, -1, np.int32), np.full(size, -1, np.int32)
    chain = np.empty(size, np.int32)
    for user in range(size):
        if ratings.offsets[user] == ratings.offsets[user + 1]:
            continue
        exact = _weigh_all(ratings, raters, user, scale, tallies, weights)
        reached[user] = taken[user] = user
        length = done = steps = by_chain = 0
        for at, other in enumerate(edges_of(links, user)[0]):
            reached[other] = taken[other] = user
            chain[length] = other
            length += strong[links.starts[user] + at]
        kept = others[end : end + BY_CHAIN]
        while done < length and steps < CHAIN_STEPS:
            middle = chain[done]
            done += 1
            steps += links.degrees[middle]
            for at, other in enumerate(edges_of(links, middle)[0]):
                if strong[links.starts[middle] + at] and reached[other] != user:
                    reached[other] = user
                    if not exact:
                        weights[other] = _weigh(ratings, user, other, scale)
                    if weights[other] > THRESHOLD:
                        chain[length] = other
                        length += 1
                        by_chain = _keep_strongest(kept, by_chain, other, weights)
        for other in kept[:by_chain]:
            taken[other] = user

        kept, count = others[end + by_chain : end + by_chain + by_taste], 0
        for other in range(size):
            if weights[other] > THRESHOLD and taken[other] != user:
                count = _keep_strongest(kept, count, other, weights)
        for other in others[end : end + by_chain + count]:
            weight = weights[other] if exact else _weigh(ratings, user, other, scale)
            others[end], floated[end] = other, weight
            end += weight > THRESHOLD
            counts[user] += weight > THRESHOLD
    return counts, others[:end], floated[:end]
