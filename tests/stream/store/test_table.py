"""Tables and columns on a real store, against dicts."""

import subprocess
import sys
import tempfile

import lmdb
import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie.stream.errors import StoreError
from coterie.stream.runtime.sorting import pair_order
from coterie.stream.store import table as table_module
from coterie.stream.store import writer as writer_module
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.folder import MANIFEST, Store
from coterie.stream.store.pages import SparseRows, read_around
from coterie.stream.store.table import TableSpec, heap_table
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer

NAN = float("nan")
keys = st.tuples(st.sampled_from([0, 1, 2, 3, 9, 10, 500, 2**31 - 2]), st.integers(0, 6))
fields = st.sampled_from([(NAN, NAN), (1.0, NAN), (1.0, 2.0), (NAN, -0.5)])


@pytest.fixture(scope="module", autouse=True)
def tiny_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_module, "PAGE_ENTRIES", 4)
        patch.setattr(writer_module, "PAGES_PER_COMMIT", 2)
        yield


def put(writer, spec, entries):
    rows, columns = np.array(list(entries), np.int32).T.copy()
    writer.put(spec, rows, columns, np.array(list(entries.values())))


def as_dict(rows):
    pairs = list(zip(rows.owners().tolist(), rows.columns.tolist(), strict=True))
    assert pairs == sorted(set(pairs))
    return dict(zip(pairs, rows.values, strict=True))


def assert_holds(table, model):
    scanned = {key: value for rows in table.scan() for key, value in as_dict(rows).items()}
    np.testing.assert_equal(scanned, model)
    for row in (500, 3, 4, 2**31 - 2, 0):
        expected = {key: value for key, value in model.items() if key[0] == row}
        np.testing.assert_equal(as_dict(table.rows([row])), expected)
    probes = [(row, column) for column in range(8) for row in (10, 0, 600, 2, 9, 1)]
    found = table.find(*np.array(probes, np.int32).T.copy())
    np.testing.assert_equal(found, [model.get(key, (NAN, NAN)) for key in probes])


@given(st.lists(st.dictionaries(keys, fields, min_size=1), max_size=20), st.booleans())
def test_a_table_agrees_with_a_dict(batches, whole_rows):
    spec, model = TableSpec("test", 2, whole_rows), {}
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder, create=True)
        writer, reader = Writer(store), View(store)
        for batch in batches:
            put(writer, spec, batch)
            with reader:
                assert_holds(reader.table(spec), model)
            replaced = {row for row, _ in batch} if whole_rows else ()
            merged = {key: x for key, x in model.items() if key[0] not in replaced} | batch
            model = {key: np.array(x) for key, x in merged.items() if not np.isnan(x).all()}
            assert_holds(writer.table(spec), model)
            writer.commit()
        writer.compact(spec)
        with reader:
            assert_holds(reader.table(spec), model)
        writer.close()
        store.close()


@given(st.lists(st.tuples(st.integers(0, 2**31 - 1), st.sampled_from([0, 5, 2**31 - 1]))))
def test_pair_order_is_a_stable_sort(pairs):
    rows, columns = np.array(pairs * 70, np.int32).reshape(-1, 2).T.copy()
    assert pair_order(rows, columns).tolist() == np.lexsort((columns, rows)).tolist()


def test_readers_follow_a_column_through_patches_and_rewrites(tmp_path):
    spec, store = ColumnSpec("test", np.int32, -1), Store(tmp_path, create=True)
    writer, reader, random = Writer(store), View(store), np.random.default_rng(0)
    segments = set()
    for step in range(200):
        array = writer.column(spec).grow(100 + 3 * step)
        writer.column(spec).set(random.integers(0, len(array), 9), step)
        writer.commit()
        segments.add(writer._manifest.columns["test"].segment)
        with reader if step % 7 else View(store) as view:
            assert view.column(spec).array.tolist() == array.tolist()
    assert 1 < len(segments) < 100


def test_the_file_follows_the_table_and_not_its_history(tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "PAGE_ENTRIES", 1000)
    spec, writer = TableSpec("test", 1), Writer(Store(tmp_path, create=True))
    sizes, rows = [], np.arange(3000, dtype=np.int32)
    for step in range(120):
        writer.put(spec, rows, rows, np.full((3000, 1), float(step)))
        writer.commit()
        sizes.append((tmp_path / "data.mdb").stat().st_size)
    assert sizes[-1] <= 1.2 * sizes[40]


def test_a_merge_that_died_leaves_nothing_behind(tmp_path, monkeypatch):
    spec, store = TableSpec("test", 2), Store(tmp_path, create=True)
    writer, model = Writer(store), {(row, 0): np.ones(2) for row in range(40)}
    for _ in range(2):
        put(writer, spec, model)
        writer.commit()
    values = store.environment.stat()["entries"]
    with monkeypatch.context() as patch:
        patch.setattr(writer_module, "_delete_segment", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            writer.compact(spec)
    writer.close()
    assert store.environment.stat()["entries"] > values
    assert_holds(Writer(store).table(spec), model)
    assert store.environment.stat()["entries"] == values


def test_a_newer_format_is_refused(tmp_path):
    with lmdb.open(str(tmp_path)) as environment, environment.begin(write=True) as transaction:
        transaction.put(MANIFEST, msgpack.packb({"format": 99}))
    with pytest.raises(StoreError, match=r"format 99.*upgrade"):
        Store(tmp_path, create=False)


def test_a_folder_with_other_files_is_not_made_a_store(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(StoreError, match="not a store"):
        Store(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("kept", [100, 9000, -4096])
def test_a_truncated_store_gets_a_message(tmp_path, kept):
    store = Store(tmp_path, create=True)
    writer = Writer(store)
    put(writer, TableSpec("test", 2), {(row, 0): np.ones(2) for row in range(40)})
    writer.commit()
    store.close()
    data = tmp_path / "data.mdb"
    data.write_bytes(data.read_bytes()[:kept])
    command = [sys.executable, "-m", "coterie", "stats", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "from a backup" in result.stderr


@given(
    st.lists(st.sets(st.integers(0, 60), min_size=1), min_size=1, max_size=4),
    st.integers(0, 61),
    st.integers(1, 9),
)
def test_a_stretch_of_a_row_is_the_same_however_it_lies_in_runs(commits, middle, most):
    table, model = heap_table(TableSpec("one row", 1)), {}
    for value, columns in enumerate(commits):
        model |= dict.fromkeys(columns, value)
        entries = np.array(sorted(columns), np.int32), np.full((len(columns), 1), float(value))
        table = table.under(
            SparseRows(np.array([3], np.int32), np.array([0, len(columns)]), *entries)
        )
    cursor = table.cursor()
    count = read_around(cursor, 3, middle, most)
    before, after = ([x for x in sorted(model) if (x < middle) == side] for side in (True, False))
    assert cursor.columns[:count].tolist() == before[-most:] + after[:most]
    assert cursor.values[:count, 0].tolist() == [model[x] for x in before[-most:] + after[:most]]
    assert read_around(cursor, 4, middle, most) == 0
