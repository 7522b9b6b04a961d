"""Backups. One commit is written out afresh, so that nothing erased or overwritten comes along."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from coterie.inventory import TABLES, Spaces, require_known_tables
from coterie.partition.tree_stored import TREE_COLUMNS, rebuild_tree
from coterie.stream import schema
from coterie.stream.errors import CoterieError
from coterie.stream.pages import TOMBSTONES, Rows
from coterie.stream.progress import Progress
from coterie.stream.schema import FORGOTTEN, ITEMS, USERS, WORDS
from coterie.stream.soundness import raw_column, table_faults
from coterie.stream.store import Store, put_value, segment_key
from coterie.stream.table import Run, TableSpec
from coterie.stream.view import View
from coterie.stream.writer import PAGES_PER_COMMIT, Writer

_BYTES_PER_COMMIT = 1 << 24


def back_up(view: View, destination: Path, progress: Progress) -> None:
    require_known_tables(view)
    with drafting(view, destination) as draft, new_writer(view, draft) as writer:
        _copy(view, writer, progress)


@contextmanager
def new_writer(view: View, folder: Path) -> Iterator[Writer]:
    """The writer of a new store that is as private as the view's."""
    with closing(Store(folder, create=True)) as store, closing(Writer(store)) as writer:
        mode = (view.store.path / "data.mdb").stat().st_mode & 0o777
        (folder / "data.mdb").chmod(mode | 0o600)  # the copy of a read-only store is for writing
        yield writer
    _sync_folder(folder)


@contextmanager
def drafting(view: View, destination: Path) -> Iterator[Path]:
    """A folder beside the destination, which takes its place once it is complete and durable."""
    _require_free(destination)
    target = destination.resolve()
    draft = target.with_name(f".coterie-{os.urandom(6).hex()}.draft")
    try:
        draft.mkdir(view.store.path.stat().st_mode & 0o777 | 0o700)
        yield draft
        _sync_folder(draft)
        draft.rename(target)
        _sync_folder(target.parent)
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


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy(view: View, writer: Writer, progress: Progress) -> None:
    gone = view.array(FORGOTTEN, USERS)
    unchanged = []
    for done, (spec, spaces) in enumerate(TABLES.items()):
        progress("Copying tables", done, len(TABLES))
        for fault in table_faults(view, spec, spaces):
            raise view.store.damaged(fault)
        if not (spaces[1] is USERS and gone.any()) and _is_clean(view, spec, writer):
            unchanged.append(spec)
        elif view.table(spec):
            writer.fill(spec, view.table(spec), partial(_without_users, gone, spaces))
    _copy_pages(view, unchanged, writer)
    writer.configure(view.settings)
    writer.facts.update(view.facts)
    # The tree keeps the edges of removed links, which would show whom a forgotten user knew.
    rebuilt = {spec.name for spec in TREE_COLUMNS if gone.any()}
    unsaved = 0
    for name in view.manifest["columns"]:
        if name not in rebuilt:
            column = raw_column(view, name)
            if name == WORDS.text.name:
                column.array[np.repeat(~_used_words(view), np.diff(view.names(WORDS).offsets))] = 0
            writer.column(column.spec).append(column.array)
            if (unsaved := unsaved + column.array.nbytes) > _BYTES_PER_COMMIT:
                writer.commit()
                unsaved = 0
    if rebuilt:
        writer.commit()
        rebuild_tree(writer)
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


def _without_users(gone: np.ndarray, spaces: Spaces, rows: Rows) -> Rows:
    """What others derived from a forgotten user outlasts them, until their next fit."""
    if spaces[1] is not USERS or (kept := ~gone[rows.columns]).all():
        return rows
    return rows.only(kept)


def _used_words(view: View) -> np.ndarray:
    """The name of an attribute that only a forgotten user had would say something of them."""
    used = np.zeros(view.count(WORDS) + 1, np.bool_)  # the last is for -1
    for column in (schema.TITLE, schema.CATEGORIES):
        used[view.array(column, ITEMS)] = True
    for spec, (_, space) in TABLES.items():
        if space is WORDS:
            for rows in view.table(spec).scan():
                used[rows.columns] = True
    return used[:-1]
