"""Choosing the default model's mix on a slice of the store's own ratings.

A fifth of the ratings of some users are hidden, the model is fitted without them, and the mix that
ranks them best is kept. Nothing fitted here is stored.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from coterie.partition.online.membership import STALE
from coterie.partition.online.refresh_context import RefreshContext
from coterie.recommend.blend.item_model import QUICK, fit_global_term
from coterie.recommend.blend.score import blend_with
from coterie.recommend.blend.state import GLOBAL_TERM, NEIGHBORS, Mix
from coterie.recommend.blend.user_model import LEARNED, user_regression
from coterie.recommend.ranking.candidates import Candidates
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.popularity import popularity
from coterie.recommend.ranking.preference import liking
from coterie.recommend.ranking.top_k import strongest
from coterie.stream.runtime.jit import kernel
from coterie.stream.runtime.threads import in_order, thread_count
from coterie.stream.store.pages import Cursor, SparseRows
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import (
    ITEMS,
    RATER_COUNT,
    RATERS,
    RATINGS,
    USERS,
    VALUE,
    VALUE_COUNT,
)
from coterie.stream.store.table import Table, TableSpec, heap_table, sort_entries
from coterie.stream.store.view import View

LEAST_RATINGS = 5000  # with fewer, a choice would follow noise
_USERS, _LEAST_USERS, _HIDDEN_SHARE = 3000, 100, 0.2
_USERS_AT_ONCE = 16
_SHORTLIST = 200
_POPULARITY, _GAIN = 3, 4  # in a shortlist, after the three terms
_LEAST_GAIN = 0.003  # a smaller one is noise
_CHOICES = {
    "overall": (0.1, 0.2, 0.4, 0.6, 0.9, 1.4, 2.2),
    "popularity": (-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3),
    "social": (0.05, 0.12, 0.25, 0.5, 0.9),
    "newcomer_popularity": (-0.1, -0.05, 0.0, 0.05, 0.1, 0.2, 0.35),
}
_LENIENCIES = (0.0, 1.0)
_WITHIN_A_CLUSTER = 0.625  # what neighbours are worth, beside those chosen from everyone


class _Trial(QueryContext):
    """A context in which some tables are stood in for."""

    def __init__(self, view: View, tables: dict[TableSpec, Table]) -> None:
        super().__init__(view)
        self._stand_ins = {spec: table.cursor() for spec, table in tables.items()}

    def cursor(self, spec: TableSpec) -> Cursor:
        return self._stand_ins.get(spec) or super().cursor(spec)


def choose_mix(refreshing: RefreshContext) -> Mix:
    view, executor, random = refreshing.view, refreshing.executor, np.random.default_rng(0)
    able = np.concatenate([x.ids[np.diff(x.offsets) > 2] for x in view.table(RATINGS).scan()])
    users = np.sort(random.permutation(able)[:_USERS])
    ratings = view.table(RATINGS).rows(users)
    held = ratings.only(random.random(len(ratings.columns)) < _HIDDEN_SHARE)
    if len(held.ids) < _LEAST_USERS:
        return Mix()

    tables = _without(view, held)
    shown = tables[RATINGS], tables[RATERS]
    counts = view.array(RATER_COUNT, ITEMS) - np.bincount(held.columns, minlength=view.count(ITEMS))
    parts = fit_global_term(refreshing, shown, counts, Mix(), QUICK)
    tables[GLOBAL_TERM] = _on_the_heap(GLOBAL_TERM, parts)

    def best_with(leniency: float) -> tuple[float, Mix]:
        start = Mix(leniency=leniency)
        # Neighbours come from everyone: the clusters were formed knowing the hidden ratings, and
        # would give them away.
        parts = user_regression(view, start).fit(*shown, held.ids, LEARNED, executor)
        tables[NEIGHBORS] = _on_the_heap(NEIGHBORS, parts)
        judge = _judge(view, tables, held, start, False)
        best = _best_mix(start, ("overall", "popularity", "social") * 2, judge)
        return judge(best) / (1 + 5 * _LEAST_GAIN * (leniency > 0)), best

    opinions = view.scale.amounts < 1 and view.array(VALUE_COUNT, ITEMS).any()
    _, mix = max(map(best_with, _LENIENCIES if opinions else _LENIENCIES[:1]))
    mix = mix._replace(partition=mix.partition * _WITHIN_A_CLUSTER)

    # Newcomers: every fifth of the same users loses all of their history.
    lost = ratings.only(np.isin(ratings.owners(), users[::5]))
    tables = _without(view, lost) | {NEIGHBORS: heap_table(NEIGHBORS)}
    return _best_mix(mix, ("newcomer_popularity",), _judge(view, tables, lost, mix, True))


def _on_the_heap(spec: TableSpec, parts: Iterator[SparseRows]) -> Table:
    return heap_table(spec, *(sort_entries(x.owners(), x.columns, x.values) for x in parts))


def _without(view: View, held: SparseRows) -> dict[TableSpec, Table]:
    owners, gone = held.owners(), np.full(held.values.shape, np.nan)
    return {
        RATINGS: view.table(RATINGS).under(held._replace(values=gone)),
        RATERS: view.table(RATERS).under(sort_entries(held.columns, owners, gone[:, :1])),
    }


def _judge(
    view: View, tables: dict[TableSpec, Table], held: SparseRows, start: Mix, new: bool
) -> Callable[[Mix], float]:
    """A measure of how well a mix ranks the held ratings."""
    popular = popularity(view)
    popular = np.maximum(popular - np.bincount(held.columns, minlength=len(popular)), 0).astype(
        np.float32
    )
    fresh = np.zeros_like(view.array(STALE, USERS))

    evenly = Mix(1.0, 1.0, 1.0, 0.0, 0.0, start.leniency)

    def shortlists(firsts: np.ndarray) -> list[np.ndarray]:
        context, lists = _Trial(view, tables), []
        for first in firsts.tolist():
            users = held.ids[first : first + _USERS_AT_ONCE]
            found, _, terms = blend_with(context, users, evenly, popular, fresh, with_terms=True)
            lists.append(_shortlist(found, terms, held, first, popular, view.scale))
        return lists

    lanes = np.array_split(np.arange(0, len(held.ids), _USERS_AT_ONCE), thread_count())
    lists = np.concatenate([x for lane in in_order(shortlists, lanes) for x in lane])
    lists = lists[lists[:, _GAIN].any(axis=1)]
    logarithms = np.log(lists[:, _POPULARITY] + 1)

    @functools.lru_cache(maxsize=2)
    def priors(exponent: float) -> np.ndarray:
        return np.exp(logarithms * exponent)

    @functools.cache
    def judge(mix: Mix) -> float:
        weights = np.array(mix[:3], np.float32)
        exponent = mix.newcomer_popularity if new else mix.popularity
        return _discounted_gain(lists, weights, priors(exponent))

    return judge


def _best_mix(mix: Mix, names: tuple[str, ...], judge: Callable[[Mix], float]) -> Mix:
    for name in names:
        best = max((mix._replace(**{name: value}) for value in _CHOICES[name]), key=judge)
        mix = best if judge(best) > judge(mix) * (1 + _LEAST_GAIN) else mix
    return mix


@kernel
def _shortlist(
    found: Candidates,
    terms: np.ndarray,
    held: SparseRows,
    start: int,
    popular: np.ndarray,
    scale: Scale,
) -> np.ndarray:
    """For each user's likeliest items: the three terms, the popularity, and the gain if picked."""
    lists = np.zeros((len(found.starts), 5, _SHORTLIST), np.float32)
    for query in range(len(lists)):
        first = found.starts[query]
        low, high = held.offsets[start + query], held.offsets[start + query + 1]
        for place, at in enumerate(strongest(found.scores[first : found.stops[query]], _SHORTLIST)):
            item = found.items[first + at]
            for term in range(3):
                lists[query, term, place] = terms[first + at, term]
            lists[query, _POPULARITY, place] = popular[item]
            entry = low + np.searchsorted(held.columns[low:high], item)
            if entry < high and held.columns[entry] == item:
                # Roughly over the best possible gain, so that every user counts alike.
                gain = liking(held.values[entry, VALUE], scale)
                lists[query, _GAIN, place] = gain / min(high - low, 10) ** 0.65
    return lists


@kernel
def _discounted_gain(lists: np.ndarray, weights: np.ndarray, priors: np.ndarray) -> float:
    """Like DCG at 10, but fading out slowly, which makes a small sample less noisy."""
    total, scores = 0.0, np.empty(_SHORTLIST, np.float32)
    partition, social, overall = weights[0], weights[1], weights[2]
    for user, fields in enumerate(lists):
        for place in range(len(scores)):
            near = fields[0, place] * partition + fields[1, place] * social
            scores[place] = (near + fields[2, place] * overall) * priors[user, place]
        for place, gain in enumerate(fields[_GAIN]):
            if gain:
                rank, score = 0, scores[place]
                for other in range(len(scores)):
                    rank += scores[other] >= score
                total += gain / np.log2(rank + 1) / (1 + (rank / 20) ** 2)
    return total
