"""People you may know: through friends, then of the same taste or partition, then the popular."""

from functools import partial

import numpy as np

from coterie.partition.online.floating import FLOATED
from coterie.partition.online.membership import CLUSTER
from coterie.recommend.people.kernels import FOLLOWED, KNOWN, SILENCED, step, ties_of
from coterie.recommend.people.scores import LinkScore, link_score_of
from coterie.recommend.queries import Blocks, members_of, partition_of, rows_for
from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import Exclusion, no_picks, take_best
from coterie.recommend.ranking.fallbacks import (
    Pool,
    Ranked,
    Scorer,
    fill,
    no_neighbors,
    shared_candidates,
)
from coterie.recommend.ranking.filters import Query
from coterie.recommend.ranking.popularity import LEAST
from coterie.recommend.ranking.reasons import explain_people
from coterie.recommend.ranking.relations import relations_of
from coterie.recommend.ranking.results import PeopleReply, Pick, Ranking, name_people
from coterie.stream.events.strings import StringArray
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.pages import gather_rows
from coterie.stream.store.schema import BLOCKS, DEGREE, FORGOTTEN, TIES, USERS
from coterie.stream.store.view import View

_SUMS, _MARKS = ColumnSpec("user sums", np.float32), ColumnSpec("user marks", np.bool_)


def for_user(context: QueryContext, name: str, query: Query) -> Ranking[Pick]:
    user = context.view.find(USERS, name)
    ranked = _rank(link_score_of(query.model), query, context, np.array([user], np.int32))
    people = name_people(context, ranked[0])
    if query.explain:
        explain_people(context, user, people, ranked)
    return Ranking(PeopleReply(name, partition_of(context.view, user), people), people)


def for_many(view: View, names: StringArray | None, query: Query) -> Blocks:
    """Rows of user, person and score for the named users or for all."""
    ranker = partial(_rank, link_score_of(query.model), query)
    return rows_for(view, names, query, view.names(USERS), ranker)


def _rank(score: LinkScore, query: Query, context: QueryContext, users: np.ndarray) -> Ranked:
    chain: list[Scorer] = [partial(_through_friends, score), _same_taste, _same_partition]
    pool = context.view.derived(_everyone)
    return fill(context, chain, users, query, pool, _exclusion(context, users, KNOWN))


def _everyone(view: View) -> Pool:
    return view.derived(_new_pool, version=view.version_of(USERS, DEGREE, FORGOTTEN))


def _new_pool(view: View) -> Pool:
    popularity = np.add(view.array(DEGREE, USERS), LEAST, dtype=np.float32)
    return Pool(view.array(FORGOTTEN, USERS), popularity, {})


def _exclusion(context: QueryContext, users: np.ndarray, kind: int) -> Exclusion:
    """Of the forgotten, the blocked either way, and each user's ties of one kind."""
    pool, marks = context.view.derived(_everyone), context.scratch(_MARKS, USERS)
    offsets, barred = ties_of(relations_of(context), users, kind)
    return Exclusion(context.cursor(BLOCKS), offsets, barred, pool.banned, marks, pool.popularity)


def _through_friends(
    score: LinkScore, context: QueryContext, users: np.ndarray
) -> tuple[Candidates, Neighbors]:
    degrees = context.view.array(DEGREE, USERS)
    offsets, friends = ties_of(relations_of(context), users, FOLLOWED)
    neighbors = Neighbors(offsets, friends, score.factor(degrees[friends].astype(np.float32)))
    nowhere = shared_candidates(friends[:0], neighbors.weights[:0], Source.FRIENDS, len(users))
    reached = _step(context, neighbors, nowhere)
    if score.onward is not None:
        passed = score.onward(reached.scores, degrees[reached.items].astype(np.float32))
        onward = _strongest(context, users, reached._replace(scores=passed), score.most_onward)
        reached = _step(context, onward, reached)
    if score.norm is not None:
        own = degrees[np.repeat(users, reached.stops - reached.starts)].astype(np.float64)
        reached.scores[:] /= score.norm(reached.scores, own, degrees[reached.items])
    return reached, neighbors


def _step(context: QueryContext, neighbors: Neighbors, reached: Candidates) -> Candidates:
    scratch = context.scratch(_SUMS, USERS), context.scratch(_MARKS, USERS)
    return step(
        context.cursor(TIES), neighbors, reached, context.view.array(DEGREE, USERS), *scratch
    )


def _strongest(
    context: QueryContext, users: np.ndarray, reached: Candidates, count: int
) -> Neighbors:
    """The best of those reached, as neighbours. No walk passes the blocked or distrusted."""
    best = no_picks(len(users), count)
    take_best(reached, _exclusion(context, users, SILENCED), users, np.arange(len(users)), 0, best)
    given, offsets = np.arange(count) < best.counts[:, None], np.zeros(len(users) + 1, np.int64)
    best.counts.cumsum(out=offsets[1:])
    return Neighbors(offsets, best.items[given], best.scores[given])


def _same_taste(context: QueryContext, users: np.ndarray) -> tuple[Candidates, Neighbors]:
    _, offsets, others, weights = gather_rows(context.cursor(FLOATED), users)
    return _in_partition(offsets[:-1], offsets[1:], others, weights[:, 0]), no_neighbors(len(users))


def _same_partition(context: QueryContext, users: np.ndarray) -> tuple[Candidates, Neighbors]:
    """The members of each user's partition, the best connected first."""
    view, known = context.view, users >= 0
    partitions, places = np.unique(view.array(CLUSTER, USERS)[users[known]], return_inverse=True)
    groups = [members_of(view, partition) for partition in partitions.tolist()]
    bounds, members = np.cumsum([0, *map(len, groups)]), np.concatenate([users[:0], *groups])
    starts, stops = np.zeros((2, len(users)), np.int64)
    starts[known], stops[known] = bounds[places], bounds[places + 1]
    scores = view.derived(_everyone).popularity[members]
    return _in_partition(starts, stops, members, scores), no_neighbors(len(users))


def _in_partition(
    starts: np.ndarray, stops: np.ndarray, people: np.ndarray, scores: np.ndarray
) -> Candidates:
    sources = np.full(len(people), int(Source.PARTITION), np.uint8)
    return Candidates(starts, stops, people, scores.astype(np.float32), sources)
