"""Any input as event lines, for a store that is somewhere else."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from coterie.stream.events.fields import FIELDS
from coterie.stream.events.interner import ADD, Interner, Tokens, Vocabulary
from coterie.stream.events.kinds import Batch, Events, Kind
from coterie.stream.events.strings import StringArray
from coterie.stream.events.tsv import Column, Picked, format_rows
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.readers.read import ReadOptions, read_batches
from coterie.stream.runtime.sorting import stable_order

_NEWLINE = ord("\n")


class _Numbering(Interner):
    """Numbers every id, also in a removal, since only the store knows which it has."""

    def resolve(self, tokens: Tokens, space: int, numbers: np.ndarray) -> None:
        super().resolve(tokens._replace(actions=np.full_like(tokens.actions, ADD)), space, numbers)

    def clear(self) -> None:
        super().__init__()


def line_batches(
    source: Any, options: ReadOptions, batch_events: int, stats: ReadStats
) -> Iterator[tuple[Batch, StringArray]]:
    """Each batch as it was read, and a line with its line end for each of its events, in order."""
    numberings = _Numbering(), _Numbering(), _Numbering()
    options = replace(options, dated=True)
    for batch in read_batches(source, Vocabulary(*numberings), options, batch_events, stats):
        yield batch, _lines(batch)
        # Each batch then brings all of its own names, and an endless pipe takes no more memory.
        for numbering in numberings:
            numbering.clear()


def _lines(batch: Batch) -> StringArray:
    kinds = batch.events.kinds
    present = [Kind(kind) for kind in np.flatnonzero(np.bincount(kinds)).tolist()]
    grouped = _split(b"".join(format_rows(*_cells(batch, kind)) for kind in present))
    if len(present) < 2:
        return grouped
    places = np.empty(len(kinds), np.int64)
    places[stable_order(kinds)] = np.arange(len(kinds))
    bare = StringArray(
        grouped.text[grouped.text != _NEWLINE], grouped.offsets - np.arange(len(kinds) + 1)
    )
    return _split(format_rows(Picked(bare, places)))


def _split(lines: bytes) -> StringArray:
    text = np.frombuffer(lines, np.uint8)
    return StringArray(text, np.append(0, np.flatnonzero(text == _NEWLINE) + 1))


def _cells(batch: Batch, kind: Kind) -> list[Column]:
    chosen = np.flatnonzero(batch.events.kinds == kind)
    events = Events(*(array.take(chosen) for array in batch.events))
    spaces = {"user": batch.new_users, "other": batch.new_users, "item": batch.new_items}
    first, *rest = FIELDS[kind]
    cells: list[Column] = [kind.word, Picked(spaces.get(first, batch.new_words), events.first)]
    for field in rest:
        if field in ("value", "weight", "latitude"):
            cells.append(events.values)
        elif field in ("time", "longitude"):
            cells.append(events.extras)
        elif field == "categories":
            cells.append(Picked(batch.new_words, np.nan_to_num(events.values, nan=-1)))
        else:
            cells.append(Picked(spaces.get(field, batch.new_words), events.second))
    return cells
