"""The default model. An item's score is the sum of three terms, times a power of its popularity:

    partition   the live likings of the user's learned neighbours, in their cluster and its halo
    social      the live likings of their links in any partition, fading as their history grows
    global      the learned item weights of everything that they like now

Each term is first scaled by its best unseen item, so that one mix suits short and long histories.
"""

import functools
from typing import NamedTuple

import numpy as np

from coterie.partition.online.membership import STALE
from coterie.recommend.blend.neighbors import (
    MOST_CO_RATERS,
    MOST_FRIENDS,
    SHORT_HISTORY,
    NeighborBuffer,
    People,
    collect_co_raters,
    collect_friends,
    collect_learned,
    hub_damping,
)
from coterie.recommend.blend.state import GLOBAL_TERM, NEIGHBORS, Mix, mix_of
from coterie.recommend.ranking.candidates import Candidates, Neighbors
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.popularity import popularity
from coterie.recommend.ranking.preference import endorsement, liking, likings_on
from coterie.recommend.ranking.relations import relations_of
from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.pages import Cursor, fetch_rows, gather_rows, read_row, row_bound
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import DEGREE, ITEMS, RATERS, RATING_COUNT, RATINGS, USERS, VALUE

PARTITION, SOCIAL, GLOBAL, MARK = range(4)  # the first three are also their terms' `Source`
_LISTED, _SEEN = 1, 2

MOST_OWN = 1024  # of a user's items that feed the global term
MOST_READ = 1 << 15  # ratings that one term reads
_HALF_FADED = 30  # the length of history at which the social term has half its weight
_POWERS = 4096
_USER_SUMS = ColumnSpec("user sums", np.float32)
_TERMS = ColumnSpec("terms", np.complex128)  # room for four float32 in one cache line


class _Items(NamedTuple):
    ratings: Cursor
    global_term: Cursor
    scale: Scale
    interest_scale: Scale
    popularity: np.ndarray
    powers: np.ndarray  # of small popularities: for users with a history, and without
    terms: np.ndarray  # scratch: for each item, the three terms and a mark


class Blended(NamedTuple):
    candidates: Candidates
    neighbors: Neighbors
    terms: np.ndarray  # of each candidate, scaled by the mix; empty unless they were asked for


def blend(context: QueryContext, users: np.ndarray) -> tuple[Candidates, Neighbors]:
    view = context.view
    mix, popular = view.derived(mix_of), view.derived(popularity)
    return blend_with(context, users, mix, popular, view.array(STALE, USERS))[:2]


def item_shares(context: QueryContext, user: int, items: np.ndarray) -> np.ndarray:
    """For each of these items, its global term as the user's own items add up to it."""
    view, query = context.view, np.array([user], np.int32)
    mix, popular = view.derived(mix_of), view.derived(popularity)
    found, _, terms = blend_with(context, query, mix, popular, view.array(STALE, USERS), True)
    own = gather_rows(context.cursor(RATINGS), query)
    liked = likings_on(view.scale.lenient(mix.leniency), own.values[:, VALUE])
    step = max(1, -(-len(liked) // MOST_OWN))
    rows = gather_rows(context.cursor(GLOBAL_TERM), np.ascontiguousarray(own.columns[::step]))
    sources = np.repeat(np.arange(0, len(liked), step), np.diff(rows.offsets))
    amounts = (liked * (2 - liked))[sources] * rows.values[:, 0]
    shares = np.zeros((len(items), len(liked)), np.float32)
    for place, item in enumerate(items):
        if (total := amounts[chosen := rows.columns == item].sum()) > 0:
            term = terms[found.items == item, GLOBAL].sum()
            shares[place, sources[chosen]] = amounts[chosen] * term / total
    return shares


def blend_with(
    context: QueryContext,
    users: np.ndarray,
    mix: Mix,
    popular: np.ndarray,
    stale: np.ndarray,
    with_terms: bool = False,
) -> Blended:
    view = context.view
    people = People(
        relations_of(context),
        context.cursor(NEIGHBORS),
        context.cursor(RATERS),
        view.array(DEGREE, USERS),
        view.array(RATING_COUNT, USERS),
        context.scratch(_USER_SUMS, USERS),
    )
    terms = context.scratch(_TERMS, ITEMS).view(np.float32).reshape(-1, 4)
    cursors = context.cursor(RATINGS), context.cursor(GLOBAL_TERM)
    scale = view.scale
    items = _Items(*cursors, scale, scale.lenient(mix.leniency), popular, _powers(mix), terms)
    return _score(people, items, users, stale, mix, with_terms)


@functools.lru_cache(maxsize=8)
def _powers(mix: Mix) -> np.ndarray:
    exponents = np.array([[mix.popularity], [mix.newcomer_popularity]])
    return (np.arange(1, _POWERS + 1) ** exponents).astype(np.float32)


@inline
def _add(
    terms: np.ndarray, item: int, term: int, amount: float, listed: np.ndarray, end: int
) -> int:
    row = np.uint32(item)
    terms[row, term] += amount
    listed[np.uint64(end)] = row
    mark = terms[row, MARK]
    terms[row, MARK] = max(mark, np.float32(_LISTED))
    return end + (mark == 0)


@hot
def _add_neighbors(
    items: _Items, term: int, users: np.ndarray, weights: np.ndarray, listed: np.ndarray, end: int
) -> int:
    """A neighbour whom there is no time to read loses their weight, and so is no reason."""
    ratings, left = items.ratings, MOST_READ
    for neighbor, other in enumerate(users):
        if left < len(ratings.columns) and row_bound(ratings, other) > left:
            weights[neighbor] = 0
            continue
        length = read_row(ratings, other)
        left -= length
        if term == SOCIAL:  # someone who likes everything says little about any one thing
            weights[neighbor] *= np.sqrt(hub_damping(length))
        for entry in range(length):
            amount = weights[neighbor] * liking(ratings.values[entry, VALUE], items.scale)
            end = _add(items.terms, ratings.columns[entry], term, np.float32(amount), listed, end)
    return end


@hot
def _add_global(
    items: _Items, own: np.ndarray, likings: np.ndarray, listed: np.ndarray, end: int
) -> int:
    """Clears the liking of each item that the term covers, which leaves those that it does not."""
    weights, step = items.global_term, max(1, -(-len(own) // MOST_OWN))
    for at in range(len(own)):
        length = read_row(weights, own[at]) if likings[at] and at % step == 0 else 0
        for entry in range(length):
            amount = np.float32(likings[at] * weights.values[entry, 0])
            end = _add(items.terms, weights.columns[entry], GLOBAL, amount, listed, end)
        likings[at] *= length == 0 and at % step == 0
    return end


@hot
def _combine(
    items: _Items,
    mix: Mix,
    history: int,
    listed: np.ndarray,
    scores: np.ndarray,
    sources: np.ndarray,
    scaled: np.ndarray,
) -> tuple[np.float32, np.float32]:
    """Score the listed items and clear their terms. Returns what scaled the terms of neighbours."""
    terms, newcomer = items.terms, np.int64(history == 0)
    partition = social = overall = np.float32(1e-30)
    for item in listed:
        prefetch(items.popularity, item)
        partition = max(partition, terms[np.uint32(item), PARTITION])
        social = max(social, terms[np.uint32(item), SOCIAL])
        overall = max(overall, terms[np.uint32(item), GLOBAL])
    partition, overall = np.float32(mix.partition / partition), np.float32(mix.overall / overall)
    social = np.float32(mix.social / (1 + history / _HALF_FADED) / social)
    for at in range(len(listed)):
        item = np.uint32(listed[at])
        near, friendly = terms[item, PARTITION] * partition, terms[item, SOCIAL] * social
        far, popular = terms[item, GLOBAL] * overall, items.popularity[item]
        if popular < _POWERS:
            prior = items.powers[newcomer, np.uint32(popular)]
        else:
            prior = popular ** (mix.newcomer_popularity if newcomer else mix.popularity)
        scores[at] = (near + friendly + far) * prior
        sources[at] = max(np.uint8(friendly > near), np.uint8(2 * (far > max(near, friendly))))
        if len(scaled):
            scaled[at, PARTITION], scaled[at, SOCIAL], scaled[at, GLOBAL] = near, friendly, far
        for field in range(4):
            terms[item, field] = 0
    return partition, social


@kernel
def _score(
    people: People, items: _Items, users: np.ndarray, stale: np.ndarray, mix: Mix, with_terms: bool
) -> Blended:
    ratings, terms = items.ratings, items.terms
    most_neighbors = len(people.neighbors.columns) + MOST_CO_RATERS + MOST_FRIENDS + 1
    neighbors = Neighbors(
        np.zeros(len(users) + 1, np.int64),
        np.empty(len(users) * most_neighbors, np.int32),
        np.empty(len(users) * most_neighbors, np.float32),
    )
    most_listed = min(len(terms), 2 * MOST_READ + MOST_OWN * len(items.global_term.columns))
    offsets, tie = np.zeros(len(users) + 1, np.int64), np.empty((1, 3))
    # Most of this room is never touched, and so takes no memory.
    listed = np.empty(len(users) * most_listed + 1, np.int32)
    scores, sources = np.empty(len(listed), np.float32), np.empty(len(listed), np.uint8)
    scaled = np.empty((len(listed) * with_terms, 3), np.float32)
    for query, user in enumerate(users):
        own = ratings.columns[: read_row(ratings, user)].copy()
        likings, history = np.empty(len(own), np.float32), 0
        for at, item in enumerate(own):
            likings[at] = endorsement(ratings.values[at, VALUE], items.interest_scale)
            terms[item, MARK] = _SEEN
            history += likings[at] > 0
        start, first = offsets[query], neighbors.offsets[query]
        collected = NeighborBuffer(neighbors.users[first:], neighbors.weights[first:], tie)
        near = collect_learned(people, user, collected)
        uncovered = likings.copy()
        fetch_rows(items.global_term, own[:MOST_OWN])
        end = _add_global(items, own, uncovered, listed, start)
        if history and stale[user] and mix.partition > 0:
            walked = uncovered if near else likings
            near = collect_co_raters(
                people, user, own, walked, items.interest_scale, collected, near
            )
        count = near
        if mix.social > 0:
            count = collect_friends(people, user, history < SHORT_HISTORY, collected, near)
        fetch_rows(ratings, collected.users[:count])
        end = _add_neighbors(
            items, PARTITION, collected.users[:near], collected.weights[:near], listed, end
        )
        contributors = slice(near, count)
        end = _add_neighbors(
            items,
            SOCIAL,
            collected.users[contributors],
            collected.weights[contributors],
            listed,
            end,
        )
        span = slice(start, end)
        factors = _combine(
            items, mix, history, listed[span], scores[span], sources[span], scaled[span]
        )
        for neighbor in range(count):
            collected.weights[neighbor] *= factors[0] if neighbor < near else factors[1]
        for item in own:
            for field in range(4):
                terms[item, field] = 0
        offsets[query + 1], neighbors.offsets[query + 1] = end, first + count
    end, neighbors_end = offsets[-1], neighbors.offsets[-1]
    return Blended(
        Candidates(offsets[:-1], offsets[1:], listed[:end], scores[:end], sources[:end]),
        Neighbors(
            neighbors.offsets, neighbors.users[:neighbors_end], neighbors.weights[:neighbors_end]
        ),
        scaled[:end],
    )
