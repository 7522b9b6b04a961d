"""Reading a user's live ties, and walking on from them with bounded work."""

import numpy as np

from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source, accumulate, drain
from coterie.recommend.ranking.relations import Relations, trust_factor
from coterie.stream.runtime.jit import inline, kernel
from coterie.stream.store.pages import Cursor, read_row, row_bound
from coterie.stream.store.schema import FRIENDSHIP, TRUST_GIVEN, link_weight

# Kinds of ties: the links that count; the ties that do not; the user and whoever they know.
FOLLOWED, SILENCED, KNOWN = range(3)
MOST_STEPS = 1 << 17  # links followed for one user in one step of a walk
_LEAST_HUB = 64
_FRIENDS = int(Source.FRIENDS)


@kernel
def ties_of(relations: Relations, users: np.ndarray, kind: int) -> tuple[np.ndarray, np.ndarray]:
    """Offsets, and each user's ties of one kind. They are never capped: exclusions rest on them."""
    ties, room = relations.ties, len(users)
    for user in users:
        room += row_bound(ties, user)
    offsets, others = np.zeros(len(users) + 1, np.int64), np.empty(room, np.int32)
    end, tie = 0, np.empty((1, 3))
    for query, user in enumerate(users):
        others[end] = user
        end += kind == KNOWN and user >= 0
        for entry in range(read_row(ties, user)):
            others[end] = ties.columns[entry]
            if kind == KNOWN:
                trusts = not np.isnan(ties.values[entry, TRUST_GIVEN])
                end += trusts or ties.values[entry, FRIENDSHIP] > 0
            elif trust_factor(relations, user, others[end], tie) > 0:
                end += kind == FOLLOWED and link_weight(ties.values, entry) > 0
            else:
                end += kind == SILENCED
        offsets[query + 1] = end
    return offsets, others[:end]


@inline
def _drop_hubs(users: np.ndarray, weights: np.ndarray, degrees: np.ndarray) -> None:
    """Zero weights, the best connected users' first, until the rest have few enough links."""
    ceiling = 2 * MOST_STEPS
    steps = ceiling
    while steps > MOST_STEPS and ceiling > _LEAST_HUB:
        ceiling, steps = ceiling // 2, 0
        for user in users:
            steps += degrees[user] * (degrees[user] <= ceiling)
    steps = 0
    for neighbor, user in enumerate(users):
        if degrees[user] <= min(ceiling, MOST_STEPS - steps):
            steps += degrees[user]
        else:
            weights[neighbor] = 0


@kernel
def step(
    ties: Cursor,
    neighbors: Neighbors,
    reached: Candidates,
    degrees: np.ndarray,
    sums: np.ndarray,
    marks: np.ndarray,
) -> Candidates:
    """What each query had `reached`, plus each neighbour's weight at every user linked to them.

    A neighbour who is left out to bound the work gets the weight 0, and so is no reason either.
    """
    queries, room = len(neighbors.offsets) - 1, 1
    for query in range(queries):
        span = slice(neighbors.offsets[query], neighbors.offsets[query + 1])
        _drop_hubs(neighbors.users[span], neighbors.weights[span], degrees)
        found = reached.stops[query] - reached.starts[query]
        for neighbor in range(span.start, span.stop):
            found += (
                row_bound(ties, neighbors.users[neighbor]) if neighbors.weights[neighbor] > 0 else 0
            )
        room += min(found, len(sums))
    offsets, end = np.zeros(queries + 1, np.int64), 0
    people, scores = np.empty(room, np.int32), np.empty(room, np.float32)
    for query in range(queries):
        for at in range(reached.starts[query], reached.stops[query]):
            end = accumulate(sums, marks, people, end, reached.items[at], reached.scores[at])
        for neighbor in range(neighbors.offsets[query], neighbors.offsets[query + 1]):
            weight = neighbors.weights[neighbor]
            for entry in range(read_row(ties, neighbors.users[neighbor]) if weight > 0 else 0):
                if link_weight(ties.values, entry) > 0:
                    end = accumulate(sums, marks, people, end, ties.columns[entry], weight)
        drain(sums, marks, people[offsets[query] : end], scores[offsets[query] : end])
        offsets[query + 1] = end
    sources = np.full(end, _FRIENDS, np.uint8)
    return Candidates(offsets[:-1], offsets[1:], people[:end], scores[:end], sources)
