"""Reading an input that must be right throughout, since a result from part of it would be wrong."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from coterie.stream.errors import InputError, warn_of
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch, Events
from coterie.stream.parse.batches import NO_EVENTS
from coterie.stream.parse.options import ReadOptions
from coterie.stream.readers.read import read_batches

Notify = Callable[[list[str]], object]


def ignore(_: list[str]) -> None:
    """For an input whose notes are not worth a warning."""


def strict(batches: Iterable[Batch], notify: Notify = warn_of, remedy: str = "") -> Iterator[Batch]:
    """The first bad line is an error. Each batch's notes are passed on."""
    for batch in batches:
        if batch.rejected:
            raise InputError(f"{batch.rejected[0]}{remedy and '; '}{remedy}")
        notify(batch.notes)
        yield batch


def read_columns(
    source: Any, vocabulary: Vocabulary, options: ReadOptions, notify: Notify = warn_of
) -> Iterator[Batch]:
    """The rows of one table, strictly. `options` give its schema or its kind."""
    for batch in strict(read_batches(source, vocabulary, options), notify):
        kinds = batch.events.kinds
        if len(kinds) != batch.accepted or (kinds != options.table_kind).any():
            wanted = options.schema.listed if options.schema else f"kind {options.kind}"
            raise InputError(f"the rows include other events; give only rows of {wanted}")
        yield batch


def read_users(source: Any) -> list[str]:
    """The distinct ids in a table's column of users."""
    vocabulary = Vocabulary()
    join_events(strict(read_batches(source, vocabulary, ReadOptions("user")), ignore))
    return vocabulary.users.names.tolist()


def join_events(batches: Iterable[Batch]) -> Events:
    parts = [NO_EVENTS, *(batch.events for batch in batches)]
    return Events(*map(np.concatenate, zip(*parts, strict=True)))
