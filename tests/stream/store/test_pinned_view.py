"""A pinned view keeps its commit, while the file's freed pages are used again."""

from contextlib import closing

import numpy as np
import pytest

from coterie import StoreBusyError, StoreError
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.folder import Store
from coterie.stream.store.pinned_view import pinned_snapshot
from coterie.stream.store.table import TableSpec
from coterie.stream.store.writer import Writer

TABLE, COLUMN = TableSpec("table", 1), ColumnSpec("column", np.int32)
IDS = np.arange(5000, dtype=np.int32)


def overwrite(writer, values):
    for value in values:
        writer.put(TABLE, IDS, IDS, IDS[:, None] + float(value))
        writer.column(COLUMN).grow(len(IDS))
        writer.column(COLUMN).set(IDS, value)
        writer.commit()


def test_the_view_is_unchanged_and_the_file_does_not_follow_the_writes(tmp_path):
    with (
        closing(Store(tmp_path, create=True)) as store,
        store.lock_for_writing() as lock,
        closing(Writer(store)) as writer,
    ):
        overwrite(writer, range(30))
        with pinned_snapshot(store, lock) as view:
            table = view.table(TABLE)
            overwrite(writer, range(30, 60))
            size = (tmp_path / "data.mdb").stat().st_size
            overwrite(writer, range(60, 200))
            assert (tmp_path / "data.mdb").stat().st_size < 1.2 * size
            assert np.array_equal(table.find(IDS, IDS)[:, 0], IDS + 29)
            assert set(view.column(COLUMN).array) == {29}
            view.advance()
            assert set(view.column(COLUMN).array) == {199}
        writer.commit()
        pages = sum(run.pages for run in writer.runs(TABLE))
        pieces = writer._manifest.columns[COLUMN.name].pieces
        assert store.environment.stat()["entries"] == 1 + pages + pieces


def test_no_other_writer_can_start_while_a_view_is_pinned(tmp_path):
    with closing(Store(tmp_path, create=True)) as store:
        lock = store.lock_for_writing()
        with pinned_snapshot(store, lock):
            lock.close()
            with pytest.raises(StoreBusyError):
                store.lock_for_writing()
        store.lock_for_writing().close()


def test_a_file_cut_to_nothing_is_not_read_as_an_empty_store(tmp_path):
    (tmp_path / "data.mdb").touch()
    with pytest.raises(StoreError, match="cut short"):
        Store(tmp_path, create=False)
