"""Copies of a store, whole or in part, as backups and shards are.

One commit is written out afresh, so that nothing erased or overwritten comes along.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from coterie.operations.tables import TABLES, require_known_tables
from coterie.partition.cst.stored import TREE_COLUMNS, rebuild_tree
from coterie.partition.online.membership import CLUSTER, SETTLED, STALE
from coterie.stream.errors import CoterieError
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.store.folder import Store, put_value, segment_key, sync_folder
from coterie.stream.store.pages import TOMBSTONES, SparseRows
from coterie.stream.store.schema import (
    ATTRIBUTE_COUNT,
    CATEGORIES,
    DEGREE,
    FORGOTTEN,
    RATING_COUNT,
    TITLE,
    USERS,
    WORDS,
)
from coterie.stream.store.table import Run, TableSpec
from coterie.stream.store.verify import column_names, raw_column, table_faults
from coterie.stream.store.view import View
from coterie.stream.store.words import count_attributes_afresh
from coterie.stream.store.writer import PAGES_PER_COMMIT, Writer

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
    draft = target.with_name(f".coterie-{os.urandom(6).hex()}.draft")
    try:
        draft.mkdir(0o700)
        if target.exists():
            status = target.stat()
            with contextlib.suppress(PermissionError):
                os.chown(draft, status.st_uid, status.st_gid)
            mode = status.st_mode & 0o7777
        else:
            mode = view.store.path.stat().st_mode & 0o777 | 0o700
        yield draft
        sync_folder(draft)
        draft.chmod(mode)
        draft.rename(target)
        sync_folder(target.parent)
    except OSError as error:
        raise CoterieError(
            f"cannot write {destination}: {error.strerror}; "
            "check that the folder above it exists and has room"
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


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
    writer.facts.update(view.facts | {"forgotten": int(absent.sum())})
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

    unchanged = []
    for done, (spec, spaces) in enumerate(TABLES.items()):
        progress("Copying tables", done, len(TABLES))
        for fault in () if keep else table_faults(view, spec, spaces):
            raise view.store.damaged(fault)
        if not (keep or (spaces[1] is USERS and absent.any())) and _is_clean(view, spec, writer):
            unchanged.append(spec)
        elif view.table(spec):
            writer.fill(spec, view.table(spec), partial(kept, spec))
    _copy_pages(view, unchanged, writer)
    writer.commit()


def _is_clean(view: View, spec: TableSpec, writer: Writer) -> bool:
    """Whether a table is one run with no tombstone, and so holds nothing overwritten or erased."""
    if len(runs := view.manifest["tables"].get(spec.name, [])) != 1:
        return False
    segment, count, _, longest_row = runs[0]
    pages = list(view.values(segment, 0, count, verify=False))
    padded = min(map(len, pages)) >= writer.store.least_page_bytes - 3  # as this machine needs
    return padded and not Run(pages, spec.width, longest_row).directory[:, TOMBSTONES].any()


def _copy_pages(view: View, specs: list[TableSpec], writer: Writer) -> None:
    """Clean tables, once verified, are copied as they lie. The writer's next commit lists them."""
    waiting = []
    for spec in specs:
        ((old, count, *sizes),) = view.manifest["tables"][spec.name]
        new = writer.manifest["next_segment"]
        writer.manifest["next_segment"] += 1
        writer.manifest["tables"][spec.name] = [[new, count, *sizes]]
        pages = view.values(old, 0, count, verify=False)
        waiting += [(segment_key(new, index), page) for index, page in enumerate(pages)]
    for start in range(0, len(waiting), PAGES_PER_COMMIT):
        with writer.store.transaction() as transaction:
            for key, page in waiting[start : start + PAGES_PER_COMMIT]:
                put_value(transaction, key, page.data)
