"""The counts and sums that follow the stored ratings, and the scale that follows from them."""

import numpy as np

from coterie.stream.store import schema
from coterie.stream.store.base_view import BaseView
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.scale import NO_VALUES, Histogram, Scale, inferred_scale
from coterie.stream.store.schema import ITEMS, RATERS, RATING_EDITS, RATING_TOTAL, USERS, VALUE

# What each rating adds to its item. Values are held to the scale, so no stray one sways a sum.
ITEM_TOTALS = schema.RATER_COUNT, schema.VALUE_COUNT, schema.NEGATIVE_COUNT, schema.VALUE_SUM


def count_ratings(
    view: BaseView, users: np.ndarray, items: np.ndarray, old: np.ndarray, new: np.ndarray
) -> None:
    """Follow ratings, already staged, that went from one value to another. NaN is no rating."""
    gained = np.isnan(old).astype(np.int32) - np.isnan(new)
    view.add_to(schema.RATING_COUNT, USERS, users, gained)
    view.add_fact(RATING_TOTAL, int(gained.sum()))
    view.add_fact(RATING_EDITS, len(gained))
    if not (np.isfinite(old).any() or np.isfinite(new).any()):
        view.add_to(schema.RATER_COUNT, ITEMS, items, gained)
        return
    scale = view.scale
    for spec, before, after in zip(
        ITEM_TOTALS, _terms(old, scale), _terms(new, scale), strict=True
    ):
        view.add_to(spec, ITEMS, items, after - before)
    _keep_histogram(view, stored_histogram(view).plus(new).plus(old, -1))
    follow_scale(view, scale)


def follow_scale(view: BaseView, earlier: Scale) -> None:
    """Sum the values again if the ends of the scale have moved, which settled data seldom does."""
    if view.scale[:2] != earlier[:2]:
        _sum_values(view, item_totals(view))


def count_values_afresh(view: BaseView) -> None:
    _keep_histogram(view, count_values(view))
    totals = item_totals(view)
    view.column(schema.NEGATIVE_COUNT).assign(totals[ITEM_TOTALS.index(schema.NEGATIVE_COUNT)])
    _sum_values(view, totals)


def stored_histogram(view: BaseView) -> Histogram:
    stored = Histogram(*(view.column(spec).array for spec in schema.HISTOGRAM))
    return stored.only(stored.counts > 0)


def count_values(view: BaseView) -> Histogram:
    histogram = NO_VALUES
    for rows in view.table(RATERS).scan():
        histogram = histogram.plus(rows.values[:, VALUE])
    return histogram


def item_totals(view: BaseView) -> np.ndarray:
    """A row for each of `ITEM_TOTALS`, from a pass over the ratings."""
    totals, scale = np.zeros((len(ITEM_TOTALS), view.count(ITEMS))), view.scale

    def add_up(rows: SparseRows) -> None:
        for total, terms in zip(totals, _terms(rows.values[:, VALUE], scale), strict=True):
            total[rows.ids] = np.add.reduceat(terms, rows.offsets[:-1])

    list(view.table(RATERS).map(add_up))
    return totals


def _terms(values: np.ndarray, scale: Scale) -> tuple[np.ndarray, ...]:
    valued = np.isfinite(values)
    flags = (flag.astype(np.int32) for flag in (~np.isnan(values), valued, values < 0))
    return *flags, np.where(valued, np.clip(values, scale.low, scale.high), 0)


def _keep_histogram(view: BaseView, histogram: Histogram) -> None:
    for spec, array in zip(schema.HISTOGRAM, histogram, strict=True):
        view.column(spec).assign(array)
    view.set_fact(schema.INFERRED_SCALE, inferred_scale(histogram))


def _sum_values(view: BaseView, totals: np.ndarray) -> None:
    # A shard has only some of an item's raters, and keeps the whole store's sum over the others.
    (low, high, *_), counts = view.scale, view.array(schema.VALUE_COUNT, ITEMS)
    kept = np.clip(view.array(schema.VALUE_SUM, ITEMS), low * counts, high * counts)
    _, found, _, sums = totals
    view.column(schema.VALUE_SUM).assign(np.where(found == counts, sums, kept))
