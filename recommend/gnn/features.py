"""The features of nodes: read from a table or found in text, and scaled for a neural network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coterie.stream.errors import InputError
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Kind
from coterie.stream.events.strings import StringArray
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.schema import Schema
from coterie.stream.readers.node_values import read_values
from coterie.stream.readers.strict import join_events, read_columns
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.sorting import pair_order

_SCHEMA = Schema(("node", "feature", "value"), Kind.USER_HAS)
_ROW_LENGTH = 0.25  # about that of a bag of words that sums to 1, which the usual settings assume


class Features(NamedTuple):
    """Entry i says that the node `ids.at(owners[i])` has `values[i]` of feature `words[i]`."""

    ids: StringArray
    owners: np.ndarray
    words: np.ndarray
    values: np.ndarray

    def matrix(self, nodes: np.ndarray, count: int) -> sparse.csr_array:
        """`count` nodes by features, given the node of each id or -1. A later entry wins."""
        kept = np.flatnonzero(nodes[self.owners] >= 0)
        if not len(kept):
            raise InputError("no node of the graph has features; check that the ids match")
        kept = kept[pair_order(self.owners[kept], self.words[kept])]
        changes = np.diff(self.owners[kept], append=-1) | np.diff(self.words[kept], append=-1)
        kept = kept[changes != 0]
        rows, (_, columns) = nodes[self.owners[kept]], np.unique(self.words[kept], False, True)
        values = _scaled(rows, columns, self.values[kept]).astype(np.float32)
        return sparse.csr_array((values, (rows, columns)), (count, columns.max() + 1))


def read_features(sources: Sequence[Any], encoding: str | None = None) -> Features:
    """Tables of node, feature and an optional value, as one. A bad line is an error."""
    vocabulary, options = Vocabulary(), ReadOptions(encoding=encoding, schema=_SCHEMA)
    rows = join_events(x for source in sources for x in read_columns(source, vocabulary, options))
    if not len(vocabulary.users):
        raise InputError("there are no features; give rows of node, feature and an optional value")
    return Features(vocabulary.users.names, rows.first, rows.second, rows.values)


def gather_features(
    table: Any, text: Any, text_model: str, encoding: str | None, progress: Progress
) -> Features | None:
    """None if there is neither."""
    sources = [] if table is None else [table]
    if text is not None:
        sources.append(_entities(text, text_model, encoding, progress))
    return read_features(sources, encoding) if sources else None


def _entities(text: Any, model: str, encoding: str | None, progress: Progress) -> list[Any]:
    from coterie.recommend.gnn.entities import entity_features

    rows = read_values(text, "the text", encoding)
    if rows.ids is None or rows.owners is None:
        raise InputError(f"{rows.source} has no ids; give rows of node, a tab, and text")
    ids = np.array(rows.ids.names.tolist(), object)[rows.owners]
    texts = np.array([*rows.texts.tolist(), ""], object)[rows.codes]
    if not (found := list(entity_features(ids.tolist(), texts.tolist(), model, progress))):
        raise InputError(f"found no named entities in {rows.source}; put a tab after each id")
    return found


def _scaled(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows of like length, whatever the units of their features and however many they have."""
    largest = np.zeros(columns.max() + 1)
    np.maximum.at(largest, columns, np.abs(values))
    values = values / np.where(largest, largest, 1)[columns]
    lengths, stated = np.bincount(rows), np.bincount(columns)
    gaps = values - (np.bincount(columns, values) / stated)[columns]
    deviations = np.sqrt(np.bincount(columns, gaps * gaps) / stated)
    # A number that every node states, such as a year, may vary little about a distant mean.
    measured = (stated == np.count_nonzero(lengths)) & (deviations > 1e-9)
    np.divide(gaps, deviations[columns], values, where=measured[columns])
    return values * _ROW_LENGTH / np.sqrt(lengths[rows])
