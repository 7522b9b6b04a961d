"""How well a ranking from seeds finds the other nodes that have their label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coterie.stream.errors import InputError

RANKS = 50


class Labels(NamedTuple):
    """Node `nodes[r]` of `size` has label `codes[r]`. A node may have several, or none."""

    nodes: np.ndarray
    codes: np.ndarray
    size: int

    def like(self, seeds: np.ndarray) -> np.ndarray:
        """Flags the nodes with the label that most seeds have, or with any that ties for that."""
        votes = np.unique(
            np.column_stack([self.nodes, self.codes])[np.isin(self.nodes, seeds)], axis=0
        )
        if not len(votes):
            raise InputError("no seed has a label, so nothing is relevant; label at least one seed")
        tally, relevant = np.bincount(votes[:, 1]), np.zeros(self.size, np.bool_)
        relevant[self.nodes[np.isin(self.codes, np.flatnonzero(tally == tally.max()))]] = True
        return relevant


@dataclass(frozen=True)
class Measures:
    precision: list[float]  # at each rank from 1 to 50, or to the number of eligible nodes
    separation: float | None  # None unless both kinds of node exist and their ranks vary
    relevant: int


def measure(ranking: np.ndarray, relevant: np.ndarray, eligible: np.ndarray) -> Measures:
    """Eligible nodes that the ranking leaves out are no hits, and share the ranks that are left.

    Separation is the median rank of the irrelevant less that of the relevant, over the sum of their
    standard deviations.
    """
    count = int(eligible.sum())
    hits = np.zeros(min(RANKS, count))
    hits[: len(ranking)] = relevant[ranking[:RANKS]]
    ranks = np.full(len(eligible), (len(ranking) + 1 + count) / 2)
    ranks[ranking] = np.arange(1, len(ranking) + 1)
    good, bad = ranks[eligible & relevant], ranks[eligible & ~relevant]
    spread = good.std() + bad.std() if len(good) and len(bad) else 0
    separation = float((np.median(bad) - np.median(good)) / spread) if spread else None
    return Measures((hits.cumsum() / np.arange(1, len(hits) + 1)).tolist(), separation, len(good))
