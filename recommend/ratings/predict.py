"""Predicted ratings for pairs of user and item, read like any table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from coterie.recommend.ratings.model import Model
from coterie.recommend.ratings.state import live_estimates, live_model
from coterie.stream.errors import InputError
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.tsv import Picked
from coterie.stream.parse.options import ReadOptions
from coterie.stream.readers.strict import ignore, read_columns
from coterie.stream.runtime.sorting import stable_order
from coterie.stream.runtime.threads import in_order
from coterie.stream.store.schema import ITEMS, RATINGS, USERS
from coterie.stream.store.view import View

_PAIRS_PER_TASK = 1 << 15


class Predictions(NamedTuple):
    """The columns of some rows of the answer."""

    users: Picked
    items: Picked
    ratings: np.ndarray


def predict_pairs(view: View, pairs: Any, **reading: Any) -> Iterator[Predictions]:
    """Every pair in its order. A bad line stops it, since a gap would misalign all that follows."""
    options = ReadOptions(kind="visit", **reading, dated=True)
    model = view.derived(live_model)
    if model is None:
        raise InputError(
            "the store has no ratings with values to predict from; ingest some with --kind rate"
        )
    # The pairs are numbered apart from the store, which must not learn their unknown ids.
    vocabulary, users, items = Vocabulary(), np.empty(0, np.int32), np.empty(0, np.int32)
    for batch in read_columns(pairs, vocabulary, options, ignore):
        events = batch.events
        users = np.append(users, view.find_all(USERS, batch.new_users))
        items = np.append(items, view.find_all(ITEMS, batch.new_items))
        yield Predictions(
            Picked(vocabulary.users.names, events.first),
            Picked(vocabulary.items.names, events.second),
            _predict(view, model, users[events.first], items[events.second], events.extras),
        )


def _predict(
    view: View, model: Model, users: np.ndarray, items: np.ndarray, times: np.ndarray
) -> np.ndarray:
    table, order, ratings = view.table(RATINGS), stable_order(users + 1), np.empty(len(users))

    def fill(start: int) -> None:
        at = order[start : start + _PAIRS_PER_TASK]
        ratings[at] = live_estimates(view, model, table.cursor(), users[at], items[at], times[at])

    list(in_order(fill, range(0, len(users), _PAIRS_PER_TASK)))
    return np.clip(ratings, view.scale.low, view.scale.high)
