"""The features of nodes: read as `user-has` rows, and scaled for a neural network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coterie.stream.errors import InputError, warn_of
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Kind
from coterie.stream.events.strings import StringArray
from coterie.stream.readers.read import ReadOptions, read_batches
from coterie.stream.runtime.sorting import pair_order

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
    vocabulary, entries = Vocabulary(), []
    for source in sources:
        for batch in read_batches(source, vocabulary, ReadOptions("user-has", None, encoding)):
            if batch.rejected:
                raise InputError(f"{batch.rejected[0]}; features are rows of node, feature, value")
            if (batch.events.kinds != Kind.USER_HAS).any():
                raise InputError("the features include other events; give only user-has rows")
            # That option is about the graph.
            warn_of(note.partition("; --columns")[0] for note in batch.notes)
            entries.append(batch.events[1:4])
    if not len(vocabulary.users):
        raise InputError("there are no features; give rows of node, feature and an optional value")
    return Features(vocabulary.users.names, *map(np.concatenate, zip(*entries, strict=True)))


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
