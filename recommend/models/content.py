"""Models that know items only by their categories, and so can pick one that nobody has rated."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from coterie.recommend.models.co_raters import likings, ratings_of, shares_of_scale
from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.filters import lists_by_category
from coterie.recommend.ranking.per_user import NOTHING, Answer, Weighted, every_item, one_by_one
from coterie.recommend.ranking.popularity import popularity
from coterie.stream.store.schema import CATEGORIES, ITEMS, RATER_COUNT
from coterie.stream.store.view import View

TOP_CATEGORIES = 3
SHRINKAGE = 5.0  # raters who do not like it, added to every item: one fan makes no best item


class _Catalogue(NamedTuple):
    """Items share lists of categories, so the work is done once for each list."""

    list_of: np.ndarray  # by item
    sizes: np.ndarray  # by list
    lists: np.ndarray  # with `categories`: each pair of a list and a category in it
    categories: np.ndarray

    def by_category(self, items: Weighted) -> np.ndarray:
        """For each category, the sum over those of these items that have it."""
        by_list = np.bincount(self.list_of[items.ids], items.weights, len(self.sizes))
        return np.bincount(self.categories, by_list[self.lists])

    def by_list(self, amounts: np.ndarray) -> np.ndarray:
        """For each list, the sum over its categories."""
        return np.bincount(self.lists, amounts[self.categories], len(self.sizes))


def _catalogue(view: View) -> _Catalogue:
    return view.derived(_build_catalogue, version=view.version_of(ITEMS, CATEGORIES))


def _build_catalogue(view: View) -> _Catalogue:
    words, list_of = np.unique(view.array(CATEGORIES, ITEMS), return_inverse=True)
    holders = lists_by_category(view).values()
    lists = np.searchsorted(words, np.fromiter(chain.from_iterable(holders), np.int32))
    categories = np.repeat(np.arange(len(holders)), np.fromiter(map(len, holders), np.int64))
    return _Catalogue(list_of, np.bincount(lists, minlength=len(words)), lists, categories)


def cosines(context: QueryContext, user: int) -> np.ndarray:
    """For each item, the cosine of its categories with the user's, weighted by liking."""
    catalogue, (items, values) = _catalogue(context.view), ratings_of(context, user)
    profile = catalogue.by_category(Weighted(items, likings(context, values)))
    lengths = np.sqrt(catalogue.sizes * (profile**2).sum())
    return (catalogue.by_list(profile) / np.where(lengths, lengths, 1))[catalogue.list_of]


def _by_profile(context: QueryContext, user: int) -> Answer:
    return every_item(cosines(context, user)), Source.CATEGORY, NOTHING


def _by_top_categories(context: QueryContext, user: int) -> Answer:
    """The best items of the categories with the user's highest mean rating, then most ratings."""
    view, catalogue, (items, values) = (
        context.view,
        _catalogue(context.view),
        ratings_of(context, user),
    )
    counts = catalogue.by_category(Weighted(items, np.ones(len(items))))
    sums = catalogue.by_category(Weighted(items, shares_of_scale(context, values)))
    means = np.round(sums / np.maximum(counts, 1), 12)  # so that equal means tie
    liked = np.zeros(len(counts))
    top = np.lexsort((-counts, -means))[:TOP_CATEGORIES]
    liked[top] = means[top] > 0
    merit = view.derived(popularity) / (view.array(RATER_COUNT, ITEMS) + SHRINKAGE)
    within = (catalogue.by_list(liked) > 0)[catalogue.list_of]
    return every_item(merit * within), Source.CATEGORY, NOTHING


content = partial(one_by_one, answer=_by_profile)
content_top3 = partial(one_by_one, answer=_by_top_categories)
