"""Copies of a store, whole or in part, as backups and shards are.

One commit is written out afresh, so that nothing erased or overwritten comes along.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from coterie.operations.tables import TABLES, require_known_tables
from coterie.partition.cst.stored import TREE_COLUMNS, rebuild_tree
from coterie.partition.online.membership import CLUSTER, SETTLED, STALE
from coterie.stream.errors import CoterieError
from coterie.stream.runtime.drafts import drafted
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.store.folder import Store, sync_folder
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import (
    ATTRIBUTE_COUNT,
    CATEGORIES,
    DEGREE,
    FORGOTTEN,
    FORGOTTEN_COUNT,
    RATING_COUNT,
    TITLE,
    USERS,
    WORDS,
)
from coterie.stream.store.table import TableSpec
from coterie.stream.store.verify import column_names, raw_column, table_faults
from coterie.stream.store.view import View
from coterie.stream.store.words import count_attributes_afresh
from coterie.stream.store.writer import Writer

Keep = Callable[[TableSpec, SparseRows], np.ndarray]  # a flag for each entry
_BYTES_PER_COMMIT = 1 << 24
_OF_THE_ABSENT = {FORGOTTEN: 1, CLUSTER: -1, SETTLED: 0, DEGREE: 0, STALE: 0, RATING_COUNT: 0}


def back_up(view: View, destination: Path, progress: Progress) -> None:
    with drafting(view, destination) as draft, new_writer(view, draft) as writer:
        copy_store(view, writer, view.array(FORGOTTEN, USERS), progress=progress)


@contextmanager
def new_writer(view: View, folder: Path) -> Iterator[Writer]:
    """The writer of a new store that is as private as the view's."""
    with closing(Store(folder, create=True)) as store, closing(Writer(store)) as writer:
        mode = (view.store.path / "data.mdb").stat().st_mode & 0o777
        (folder / "data.mdb").chmod(mode | 0o600)  # the copy of a read-only store is for writing
        yield writer
    sync_folder(folder)


@contextmanager
def drafting(view: View, destination: Path) -> Iterator[Path]:
    """A folder beside the destination, which takes its place once it is complete and durable.

    It has the owner and mode of the empty folder that it replaces, or else the mode of the store.
    """
    _require_free(destination)
    target = destination.resolve()
    try:
        with drafted(target) as draft:
            draft.mkdir(0o700)
            mode = view.store.path.stat().st_mode & 0o777 | 0o700
            if target.exists():
                mode = (status := target.stat()).st_mode & 0o7777
                with contextlib.suppress(PermissionError):
                    os.chown(draft, status.st_uid, status.st_gid)
            yield draft
            sync_folder(draft)
            draft.chmod(mode)
        sync_folder(target.parent)
    except OSError as error:
        raise CoterieError(
            f"cannot write {destination}: {error.strerror}; "
            "check that the folder above it exists and has room"
        ) from error


def _require_free(destination: Path) -> None:
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise CoterieError(f"{destination} already exists; name a new or empty folder")


def copy_store(
    view: View,
    writer: Writer,
    absent: np.ndarray,
    keep: Keep | None = None,
    progress: Progress = quietly,
) -> None:
    """Commit a copy that has the entries that `keep` chooses, and nothing of the absent users.

    Users keep their numbers. The absent, among whom are all the forgotten, become as forgotten.
    """
    require_known_tables(view)
    writer.configure(view.settings)
    writer.put_facts(view.facts)
    writer.set_fact(FORGOTTEN_COUNT, int(absent.sum()))
    _copy_tables(view, writer, absent, keep, progress)
    # The tree keeps the edges of removed links, which would show whom an absent user knew.
    rebuilt = {spec.name for spec in TREE_COLUMNS if absent.any() or keep}
    for spec, value in _OF_THE_ABSENT.items():
        writer.column(spec).append(np.where(absent, value, view.array(spec, USERS)))
    text, offsets = view.names(USERS)
    writer.column(USERS.text).append(text * np.repeat(~absent, np.diff(offsets)))
    done, unsaved = {spec.name for spec in (*_OF_THE_ABSENT, USERS.text)} | rebuilt, 0
    # Unused words are erased before they are ever committed.
    for spec in (WORDS.text, WORDS.offsets, TITLE, CATEGORIES):
        writer.column(spec).append(view.column(spec).array)
        done.add(spec.name)
    count_attributes_afresh(writer)
    for name in column_names(view):
        if name not in {*done, ATTRIBUTE_COUNT.name}:
            column = raw_column(view, name)
            copy = writer.column(column.spec)
            copy.append(column.array.view(copy.array.dtype))
            if (unsaved := unsaved + column.array.nbytes) > _BYTES_PER_COMMIT:
                writer.commit()
                unsaved = 0
    if rebuilt:
        rebuild_tree(writer)
    writer.commit()


def _copy_tables(
    view: View, writer: Writer, absent: np.ndarray, keep: Keep | None, progress: Progress
) -> None:
    def kept(spec: TableSpec, rows: SparseRows) -> SparseRows:
        chosen = keep(spec, rows) if keep else np.ones(len(rows.columns), np.bool_)
        if TABLES[spec][1] is USERS:  # what others derived from a user lasts until their next fit
            chosen &= ~absent[rows.columns]
        return rows if chosen.all() else rows.only(chosen)

    for done, (spec, spaces) in enumerate(TABLES.items()):
        progress("Copying tables", done, len(TABLES))
        for fault in () if keep else table_faults(view, spec, spaces):
            raise view.store.damaged(fault)
        filtered = keep or (spaces[1] is USERS and absent.any())
        if view.table(spec) and (filtered or not writer.fill_as_it_lies(spec, view)):
            writer.fill(spec, view.table(spec), partial(kept, spec))
