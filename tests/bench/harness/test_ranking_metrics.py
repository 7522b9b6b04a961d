import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie.bench.harness.ranking_metrics import measure_ranking, rank_by_popularity
from coterie.stream.errors import InputError

PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7)), max_size=25)


def array(pairs):
    return np.array(pairs, np.int32).reshape(-1, 2)


def items_of(user, pairs):
    return [item for owner, item in pairs if owner == user]


@given(PAIRS, PAIRS, PAIRS, st.integers(1, 6))
def test_measures_match_their_definitions(ranked, train, test, k):
    train, test = [(0, 0), *train], [(0, 1), *test]
    ndcg, recall, precision = [], [], []
    for user in dict(train).keys() & dict(test).keys():
        relevant, top = set(items_of(user, test)), items_of(user, ranked)[:k]
        gain = sum(1 / math.log2(top.index(item) + 2) for item in relevant.intersection(top))
        ndcg.append(gain / sum(1 / math.log2(rank + 2) for rank in range(min(k, len(relevant)))))
        recall.append(len(relevant.intersection(top)) / len(relevant))
        precision.append(len(relevant.intersection(top)) / k)
    means = np.mean([ndcg, recall, precision], axis=1)
    expected = (*means, len(ndcg), len(set(ranked) & set(train)))
    assert measure_ranking(array(ranked), array(train), array(test), k) == pytest.approx(expected)


@given(PAIRS, st.integers(1, 6))
def test_popularity_ranks_what_a_user_has_not_seen(train, k):
    counts = Counter(item for _, item in set(train))
    popular = sorted(counts, key=lambda item: (-counts[item], item))
    expected = [
        [user, item]
        for user in sorted(dict(train))
        for item in [item for item in popular if (user, item) not in train][:k]
    ]
    assert rank_by_popularity(array(train), k).tolist() == expected


def test_a_split_with_no_shared_user_is_refused():
    with pytest.raises(InputError, match="both training and test"):
        measure_ranking(array([]), array([(0, 0)]), array([(1, 0)]))
