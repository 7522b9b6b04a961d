"""The stages of a refresh that fit the default model, each of which commits as it goes."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from coterie.partition.online.floating import FLOATED, TASTE_KNN
from coterie.partition.online.membership import STALE, stale_clusters
from coterie.partition.online.refresh_context import RefreshContext, replace_user_rows
from coterie.recommend.blend.item_model import FULL, fit_global_term
from coterie.recommend.blend.state import (
    FITTED_SCALE,
    GLOBAL_TERM,
    MIX,
    NEIGHBORS,
    Mix,
    is_on_another_scale,
    mix_of,
)
from coterie.recommend.blend.tune import LEAST_RATINGS, choose_mix
from coterie.recommend.blend.user_model import (
    NEAREST,
    ClusterFit,
    fit_cluster,
    halo_of,
    user_regression,
)
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.threads import Result, in_order
from coterie.stream.store.manifest import Fact
from coterie.stream.store.pages import SparseRows, join_rows
from coterie.stream.store.schema import (
    ITEMS,
    RATER_COUNT,
    RATERS,
    RATING_COUNT,
    RATING_EDITS,
    RATING_TOTAL,
    RATINGS,
    USERS,
)

_ENTRIES_PER_COMMIT = 1 << 18
# Ratings edited since the last time, as shares of all ratings:
_REFIT_GLOBAL = 0.05  # in a small store, any edit will do
_RETUNE = 0.5
_SMALL = 50_000
_GLOBAL_TERM_AT, _MIX_AT = Fact("global term at", 0), Fact("mix at", 0)
_ABLATED = {"partition": "partition", "trust": "social", "global": "overall"}


def outdate_fits_on_another_scale(refreshing: RefreshContext) -> None:
    if is_on_another_scale(view := refreshing.view):
        with refreshing.committing() as engine:
            engine.mark_stale(engine.writer.live_users())
            for fact in (_GLOBAL_TERM_AT, _MIX_AT):
                engine.writer.set_fact(fact, 0)
            engine.writer.set_fact(FITTED_SCALE, view.scale)
        view.advance()


def float_by_taste(refreshing: RefreshContext) -> None:
    """Find the nearest users by taste for each user who has changed."""
    view = refreshing.view
    users = np.flatnonzero(view.array(STALE, USERS)).astype(np.int32)
    if len(users) and view.fact(RATING_EDITS):
        regression, done = user_regression(view, mix_of(view)), 0
        tables = view.table(RATINGS), view.table(RATERS)
        for (rows,) in _in_groups(
            zip(regression.fit(*tables, users, NEAREST, refreshing.executor))
        ):
            refreshing.progress("Floating edges by taste", done := done + len(rows.ids), len(users))
            with refreshing.committing() as engine:
                replace_user_rows(engine.writer, TASTE_KNN, rows)
        refreshing.compact(TASTE_KNN)


def fit_globally(refreshing: RefreshContext) -> None:
    """The mix and the global term, when they are due. This makes no cluster stale."""
    view = refreshing.view
    ratings, edits = view.fact(RATING_TOTAL), view.fact(RATING_EDITS)
    if edits - view.fact(_GLOBAL_TERM_AT) <= _REFIT_GLOBAL * ratings * (ratings > _SMALL):
        return
    mix, mix_at = mix_of(view), view.fact(_MIX_AT)
    if ratings < LEAST_RATINGS:
        mix, mix_at = Mix(), 0
    elif edits - mix_at > _RETUNE * ratings:
        mix, mix_at = choose_mix(refreshing), edits
    left_out = {_ABLATED[name]: 0.0 for name in view.settings.without if name in _ABLATED}

    tables, counts = (view.table(RATINGS), view.table(RATERS)), view.array(RATER_COUNT, ITEMS)
    parts = fit_global_term(refreshing, tables, counts, mix, FULL)
    uncovered = np.ones(len(counts), np.bool_)
    for (rows,) in _in_groups(zip(parts)):
        uncovered[rows.ids] = False
        with refreshing.committing() as engine:
            engine.writer.replace_rows(GLOBAL_TERM, rows)
    with refreshing.committing() as engine:
        engine.writer.erase_rows(GLOBAL_TERM, np.flatnonzero(uncovered).astype(np.int32))
        engine.writer.set_fact(MIX, mix._replace(**left_out))
        engine.writer.set_fact(_MIX_AT, mix_at)
        engine.writer.set_fact(_GLOBAL_TERM_AT, edits)
    refreshing.compact(GLOBAL_TERM)


def fit_stale_clusters(refreshing: RefreshContext) -> int:
    """Float and fit a cluster at a time, the stalest first. Returns how many there were."""
    view, slots = refreshing.view, refreshing.slots
    stale = stale_clusters(view)
    if not stale:
        return 0
    rated, users = view.array(RATING_COUNT, USERS) > 0, np.sort(np.concatenate(stale))
    if len(unrated := users[~rated[users]]):
        with refreshing.committing() as engine:
            for spec in (NEIGHBORS, FLOATED):
                engine.writer.erase_rows(spec, unrated)
            engine.mark_fitted(unrated)
    groups = [group for members in stale if len(group := members[rated[members]])]
    executor, regression = refreshing.executor, user_regression(view, mix_of(view))
    shared = executor.share(ClusterFit(regression, view.scale, executor.inner))

    def start(members: np.ndarray) -> Callable[[], tuple[SparseRows, SparseRows]]:
        outsiders = halo_of(view, members)
        with (
            slots.turn,
            slots.load(view, members) as cluster,
            slots.load(view, outsiders) as halo,
        ):
            return executor.start(
                fit_cluster, shared, (cluster.links, cluster.ratings, halo.ratings)
            )

    # The slots are taken in turn. Meanwhile the next halo is chosen, and the last results stored.
    with contextlib.closing(in_order(start, groups, 2)) as started:
        waits = _telling(refreshing.progress, "Fitting partitions", started, len(groups))
        for neighbors, floated in _in_groups(executor.finish(waits)):
            with refreshing.committing() as engine:
                replace_user_rows(engine.writer, NEIGHBORS, neighbors)
                replace_user_rows(engine.writer, FLOATED, floated)
                engine.mark_fitted(floated.ids)
    refreshing.compact(NEIGHBORS, FLOATED)
    return len(stale)


def _telling(
    progress: Progress, stage: str, steps: Iterable[Result], total: int
) -> Iterator[Result]:
    for done, step in enumerate(steps):
        progress(stage, done, total)
        yield step


def _in_groups(results: Iterable[tuple[SparseRows, ...]]) -> Iterator[list[SparseRows]]:
    """Results joined, field by field, into groups that are worth a commit."""
    group, entries = [], 0
    for result in results:
        group.append(result)
        entries += sum(len(rows.columns) + len(rows.ids) for rows in result)
        if entries >= _ENTRIES_PER_COMMIT:
            yield [join_rows(parts) for parts in zip(*group, strict=True)]
            group, entries = [], 0
    if group:
        yield [join_rows(parts) for parts in zip(*group, strict=True)]
