import numpy as np
import pytest

from coterie.bench.recommend.datasets import Reading, load_all, load_data
from coterie.stream.errors import CoterieError


def load_one(path, **reading):
    (data,) = load_all([path], Reading(**reading), print)
    return data


def pairs_of(ratings):
    return set(map(tuple, ratings.pairs.tolist()))


@pytest.mark.parametrize("split", ["random", "temporal"])
def test_a_split_gives_each_pair_to_one_side(split):
    (store,) = load_all([], Reading(split=split, test_share=0.25), print)
    train, test = pairs_of(store.train), pairs_of(store.test)
    assert not train & test
    assert train | test == pairs_of(store.whole)
    assert len(test) == pytest.approx(len(store.whole.pairs) / 4, abs=1)
    if split == "temporal":
        assert store.train.times.max() <= store.test.times.min()
    else:
        assert np.isnan(store.train.times).all()


def test_a_repeated_pair_keeps_its_last_value():
    lines = b"rate a x 1\nrate a y 2\nrate a x 3\nvisit a y\nvisit a z\nhide x\n"
    notes = []
    whole = load_data("few", lines, Reading(), notes.append).whole
    assert whole.lines() == b"rate\t0\t1\t2\nrate\t0\t0\t3\nvisit\t0\t2\n"
    assert "left out 1 event:" in notes[0]


def test_a_folder_brings_its_split_and_its_side_files(tmp_path):
    (tmp_path / "train.tsv").write_text("ann\tcafe\t5\nbob\tpub\t2\n")
    (tmp_path / "test.tsv").write_text("ann\tpub\t4\n")
    (tmp_path / "trust.tsv").write_text("bob\tann\t1\nann\tcy\t-1\n")
    (tmp_path / "items.csv").write_text("item,title,genres\npub,The Pub,beer|food\n")
    data = load_one(tmp_path)
    assert (pairs_of(data.train), pairs_of(data.test)) == ({(0, 0), (1, 1)}, {(0, 1)})
    assert data.links.tolist() == [[0, 1], [1, 0]]
    assert data.context == b"trust\t1\t0\t1\ntrust\t0\t2\t-1\nitem\t1\tThe Pub\tbeer|food\n"


@pytest.mark.parametrize(
    ("text", "reading", "cause"),
    [
        ("", {}, "is empty"),
        ("a\tx\nb\ty\n", {}, "--kind"),
        ("a\tx\t1\nb\ty\t2\n", {}, "no user has both"),
        ("a\tx\t1\na\ty\t2\n", {"split": "temporal"}, "needs a time"),
        ("a\tx\t1\na\ty\t2\n", {"split": "given"}, "needs a folder"),
    ],
)
def test_an_input_that_cannot_be_measured_is_refused(tmp_path, text, reading, cause):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(CoterieError, match=cause):
        load_one(tmp_path / "rows", **reading)
