"""Erasing the names of attributes that only forgotten users had, which would tell of them."""

import numpy as np

from coterie.stream.store import schema
from coterie.stream.store.base_view import BaseView
from coterie.stream.store.schema import ITEMS, WORDS, Namespace


def erase_names(view: BaseView, space: Namespace, numbers: np.ndarray) -> None:
    view.column(space.text).set(view.names(space).letters(numbers), 0)


def erase_unused_words(view: BaseView, words: np.ndarray) -> None:
    """Of these words, erase those that are nobody's attribute, title or categories."""
    words = words[view.array(schema.ATTRIBUTE_COUNT, WORDS)[words] == 0]
    if len(words):
        used = np.zeros(view.count(WORDS) + 1, np.bool_)  # the last is for -1
        for column in (schema.TITLE, schema.CATEGORIES):
            used[view.array(column, ITEMS)] = True
        erase_names(view, WORDS, words[~used[words]])


def restore_words(view: BaseView, words: np.ndarray) -> None:
    """The writer's interner still knows an erased word, and gives its number to a new use."""
    stored = view.names(WORDS)
    if len(erased := words[stored.text[stored.offsets[words]] == 0]):
        letters = stored.letters(np.unique(erased))
        view.column(WORDS.text).set(letters, view.interner(WORDS).names.text[letters])


def count_attributes_afresh(view: BaseView) -> None:
    """This also erases every word that is no longer used."""
    counts = np.zeros(view.count(WORDS), np.int32)
    for spec in (schema.USER_ATTRIBUTES, schema.ITEM_ATTRIBUTES):
        for rows in view.table(spec).scan():
            np.add.at(counts, rows.columns, 1)
    view.column(schema.ATTRIBUTE_COUNT).assign(counts)
    erase_unused_words(view, np.arange(len(counts)))
