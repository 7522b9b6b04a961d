"""Linear maps from the attributes of users or items to their terms in the rating model."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from coterie.stream.store.pages import SparseRows
from coterie.stream.store.table import Table

if TYPE_CHECKING:
    from scipy import sparse


class Loadings(NamedTuple):
    """What each attribute adds to its owner's terms, for each unit of its value."""

    words: np.ndarray  # the attributes, rising
    ranges: np.ndarray  # by attribute: the lowest and highest value at the fit
    # A row for each attribute, then one for having any of them, then one for everybody.
    weights: np.ndarray

    def of(self, attributes: Table, ids: np.ndarray) -> np.ndarray:
        """The terms of these users or items, from their live attributes. -1 has no attributes."""
        terms = np.empty((len(ids), self.weights.shape[1]), np.float32)
        if terms.size:
            distinct, places = np.unique(ids, return_inverse=True)
            matrix = attribute_matrix(attributes.rows(distinct), self.words, self.ranges)
            terms[:] = (matrix @ self.weights[:-1] + self.weights[-1])[places]
        return terms

    def packed(self) -> np.ndarray:
        heads = np.pad(np.column_stack([self.words, self.ranges]), ((0, 2), (0, 0)))
        return np.hstack([heads, self.weights])


def unpack_loadings(packed: np.ndarray) -> Loadings:
    return Loadings(packed[:-2, 0].astype(np.int32), packed[:-2, 1:3], packed[:, 3:])


NO_LOADINGS = unpack_loadings(np.zeros((2, 3)))


class AttributeMaps(NamedTuple):
    """Each map has no terms at all when it would not help."""

    leanings: Loadings = NO_LOADINGS  # of a user: their expected bias, then their side of a match
    traits: Loadings = NO_LOADINGS  # of an item: the same
    factors: Loadings = NO_LOADINGS  # of an item that has too few ratings for its own


def attribute_matrix(rows: SparseRows, words: np.ndarray, ranges: np.ndarray) -> "sparse.csr_array":
    """A column for each of these attributes, held to its range, and a last for having any."""
    from scipy import sparse

    known = np.isin(rows.columns, words)
    owners = np.repeat(np.arange(len(rows.ids)), np.diff(rows.offsets))[known]
    columns, having = np.searchsorted(words, rows.columns[known]), np.unique(owners)
    values = np.append(np.clip(rows.values[known, 0], *ranges[columns].T), np.ones(len(having)))
    places = np.append(owners, having), np.append(columns, np.full(len(having), len(words)))
    return sparse.csr_array((values, places), (len(rows.ids), len(words) + 1))
