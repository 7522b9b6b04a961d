"""`check` finds each kind of planted fault, and damaged bytes never crash or mislead."""

import shutil
from contextlib import closing

import numpy as np
import pytest

from coterie import Coterie, StoreError
from coterie.partition.cst.stored import TREE_COLUMNS
from coterie.partition.online.membership import CLUSTER
from coterie.recommend.blend.state import NEIGHBORS
from coterie.stream.generators.town import Town
from coterie.stream.store import schema
from coterie.stream.store.folder import Store
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import DEGREE
from coterie.stream.store.settings import Settings
from coterie.stream.store.writer import Writer

GONE = 0  # the number of the forgotten user


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with Coterie.open(folder / "town", max_cluster_size=40) as store:
        store.add("user", "gone")
        store.ingest(b"".join(Town(150, None, 10, 12, 0).lines()))
        store.ingest([("friend", "gone", "ann"), ("block", "ann", "bob"), ("forget", "gone")])
        store.check()
        store.backup(folder / "copy")
    return folder / "copy"


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "town")


def entry(spec, row, column):
    ids = np.array([[row], [column]], np.int32)
    return lambda writer: writer.put(spec, *ids, np.full((1, spec.width), 7.0))


def element(spec, index, value):
    return lambda writer: writer.column(spec).set(np.atleast_1d(index), value)


def unsorted(writer):
    rows = SparseRows(np.int32([1]), np.int64([0, 2]), np.int32([5, 4]), np.ones((2, 1)))
    writer.put_sorted(NEIGHBORS, lambda _: rows, [0])


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (unsorted, "out of order"),
        (entry(schema.TIES, 1, 10**6), "does not exist"),
        (entry(schema.TIES, 1, 2), "friendship or trust"),
        (entry(schema.BLOCKS, 1, 2), "a block"),
        (entry(schema.RATINGS, 1, 2), "ratings by user"),
        (entry(schema.USER_ATTRIBUTES, GONE, 0), "holds a forgotten"),
        (entry(NEIGHBORS, GONE, 1), "holds a forgotten"),
        (element(schema.USERS.text, 0, 65), "name is still stored"),
        (element(schema.USERS.offsets, 3, 10**6), "names of the users"),
        (element(schema.TITLE, 0, 10**6), "title is missing"),
        (element(DEGREE, 1, 999), "user's count of links"),
        (element(schema.RATER_COUNT, 1, 999), "rater count"),
        (element(schema.VALUE_SUM, 1, 9999), "sum of values"),
        (element(CLUSTER, 1, -1), "no partition"),
        (element(TREE_COLUMNS[0], [1, 2], [2, 1]), "cycle"),
        (element(TREE_COLUMNS[0], 1, 10**6), "does not exist"),
        (element(TREE_COLUMNS[2], 1, 999), "weights on the tree"),
        (lambda writer: writer.add_fact(schema.LINK_COUNT, 1), "count of links"),
        (lambda writer: writer.add_fact(schema.RATING_TOTAL, 1), "count of ratings"),
        (lambda writer: writer.configure(Settings(max_cluster_size=2)), "larger than the cap"),
    ],
)
def test_a_planted_fault_is_named(folder, plant, message):
    with closing(Store(folder, create=False)) as opened, closing(Writer(opened)) as writer:
        plant(writer)
        writer.commit()
    with Coterie.open(folder) as store, pytest.raises(StoreError, match=message):
        store.check()


def test_a_flipped_byte_gives_a_message_or_the_same_answers(folder):
    def answers():
        with Coterie.open(folder, create=False) as store:
            found = [store.stats(), *store.recommend_all(2), *store.export()]
            store.check()
        return found

    data = folder / "data.mdb"
    original, expected, refused = data.read_bytes(), answers(), 0
    for place in np.random.default_rng(0).integers(len(original), size=40).tolist():
        data.write_bytes(original[:place] + bytes([original[place] ^ 64]) + original[place + 1 :])
        try:
            assert answers() == expected
        except StoreError:
            refused += 1
    assert refused > 10


def test_the_commands(command, folder, tmp_path):
    def run(*arguments):
        done = command(*arguments)
        return done.returncode, done.stderr.splitlines()[-1]

    copy = tmp_path / "copy"
    assert run("backup", folder, copy)[0] == 0
    assert run("check", copy) == (0, f"{copy} is sound")
    with (copy / "data.mdb").open("r+b") as data:
        data.truncate(20_000)
    assert run("check", copy) == (
        1,
        f"error: the store at {copy} is cut short; restore it from a backup",
    )
