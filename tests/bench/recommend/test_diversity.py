import math
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from coterie.bench.recommend.diversity import NEIGHBORS, distance_shift, diversity


@pytest.fixture(params=[0.02, 0.3])
def lists(request):
    """Histories, and unseen picks for most users. Sparse histories leave some with no neighbour."""
    random = np.random.default_rng(0)
    history = random.random((150, 30)) < request.param
    picks = (random.random(history.shape) < 0.1) & ~history
    return history.astype(np.float32), picks.astype(np.float32)


def squared_cosine(first, second):
    return int(first @ second) ** 2 / max(int(first.sum()) * int(second.sum()), 1)


def test_diversity_matches_its_definition(lists):
    history, picks = lists
    likeness = [
        np.mean([math.sqrt(squared_cosine(*history.T[[a, b]])) for a, b in combinations(own, 2)])
        for own in map(np.flatnonzero, picks)
        if len(own) > 1
    ]
    assert diversity(*map(sparse.csr_matrix, lists)) == pytest.approx(1 - np.mean(likeness))


def test_distance_shift_matches_its_definition(lists):
    history, picks = lists
    shifts = []
    for user in np.flatnonzero(picks.any(axis=1)):
        before, after = history[user], history[user] + picks[user]
        others = [row for at, row in enumerate(history) if at != user and row @ before]
        nearest = sorted(others, key=lambda row: -squared_cosine(row, before))[:NEIGHBORS]
        shifts.append(sum(math.dist(after, row) - math.dist(before, row) for row in nearest))
    assert distance_shift(*map(sparse.csr_matrix, lists)) == pytest.approx(np.mean(shifts))
