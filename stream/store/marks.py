"""The marks that keep forgotten users forgotten: a hash of each id, and never the id itself."""

from hashlib import blake2b

import numpy as np

from coterie.stream.store.base_view import BaseView
from coterie.stream.store.schema import MARKS


def mark_of(user: str) -> int:
    """A positive number of 63 bits. Exports hold these, so the function can never change."""
    digest = blake2b(user.encode(errors="surrogatepass"), digest_size=8, person=b"coterie")
    return int.from_bytes(digest.digest()) >> 1 | 1


def spell_mark(mark: int) -> str:
    return f"{mark:016x}"


def read_mark(text: str) -> int:
    """Raises `ValueError` for a text that `spell_mark` did not write."""
    if spell_mark(mark := int(text, 16)) != text or not 0 < mark < 1 << 63:
        raise ValueError(text)
    return mark


def stored_marks(view: BaseView) -> list[int]:
    marks = view.column(MARKS).array
    return np.sort(marks[marks != 0]).tolist()


def change_marks(view: BaseView, changes: dict[int, bool]) -> None:
    """Stage each mark as set or lifted."""
    column, marks = view.column(MARKS), np.array([*changes], np.int64)
    wanted = np.array([*changes.values()], np.bool_)
    column.set(np.flatnonzero(np.isin(column.array, marks[~wanted])), 0)
    column.append(marks[wanted & ~np.isin(marks, column.array)])
