"""The benchmark of link scores, and what it must show on real graphs."""

import numpy as np
import pytest

from coterie.bench.nodes.link_prediction import (
    BASELINE,
    Split,
    measure_people,
    people_table,
    split_links,
)
from coterie.recommend.people.scores import DEFAULT_LINK_SCORE, LINK_SCORES
from coterie.stream.generators.chung_lu import Communities


def test_no_held_out_link_is_stored():
    links = np.argwhere(np.triu(np.ones((30, 30)), 1))
    train, test = split_links(links, Split(held_out=0.2, users=10))
    assert (len(train), len(set(test[:, 0]))) == (348, 10)
    assert not set(map(frozenset, train.tolist())) & set(map(frozenset, test.tolist()))


def test_every_score_beats_chance_on_planted_communities():
    results = list(measure_people([Communities(1000, 10_000, 0.1)], Split(users=300), print))
    assert [row[1] for row in people_table(results).rows] == list(LINK_SCORES)
    assert min(result.recall for result in results) > 2 * 10 / 1000


@pytest.mark.parametrize("name", ["facebook", "enron", "github"])
def test_the_default_score_beats_adamic_adar(name, data):
    results = measure_people([data / "graphs" / f"{name}.edges.gz"], Split(users=1000), print)
    recall = {result.score: result.recall for result in results}
    assert recall[DEFAULT_LINK_SCORE] > recall[BASELINE]
