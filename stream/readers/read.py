"""The one way in: files, pipes and Python objects become batches of events with dense ids."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch
from coterie.stream.parse.batches import Piece, gather_batches
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import Account
from coterie.stream.readers.detect import file_pieces, stream_pieces
from coterie.stream.readers.objects import object_pieces

__all__ = ["Account", "ReadOptions", "read_batches", "read_pieces"]

_DEFAULTS = ReadOptions()


def read_batches(
    source: Any,
    vocabulary: Vocabulary,
    options: ReadOptions = _DEFAULTS,
    batch_events: int = 1 << 20,
    account: Account | None = None,
) -> Iterator[Batch]:
    """Read events, adding their new ids to the vocabulary.

    The source is a path, "-" for standard input, a binary file object, bytes, an iterable of
    tuples or dicts, a NumPy array, a data frame, a SciPy sparse matrix or a NetworkX graph.
    A bad line is listed in its batch. An input that cannot be read raises `InputError`, after
    the batches that came before the fault. `account` is filled in with what is no event.

    >>> vocabulary = Vocabulary()
    >>> batch = next(read_batches([("rate", "ann", "cafe", 5)], vocabulary))
    >>> batch.new_items.tolist(), batch.events.values.tolist()
    (['cafe'], [5.0])
    """
    if batch_events < 1:
        raise UsageError(f"a batch must hold at least one event, not {batch_events}")
    name, pieces = read_pieces(source, options, account)
    return gather_batches(pieces, vocabulary, name, batch_events)


def read_pieces(
    source: Any, options: ReadOptions, account: Account | None = None
) -> tuple[str, Iterable[Piece]]:
    """The source's name in messages, and its rows."""
    account = account or Account()
    if isinstance(source, str) and source == "-":
        return "standard input", _standard_pieces(options, account)
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if os.path.isdir(path):
            from coterie.stream.readers.dump_folders import dump_pieces

            return path, dump_pieces(Path(path), options, account)
        return path, file_pieces(path, options, account)
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    if callable(getattr(source, "read", None)):
        name = source.name if isinstance(getattr(source, "name", None), str) else "the stream"
        return name, stream_pieces(source, name, options, account)
    name = f"the {type(source).__name__}"
    if options.format not in (None, "events", "table"):
        raise UsageError(f"{name} is no file, and so has no format; leave that out")
    return name, object_pieces(source, name, options, account)


def _standard_pieces(options: ReadOptions, account: Account) -> Iterator[Piece]:
    # Held here so that an exit cannot close it under a waiting thread, which would abort Python.
    held = sys.stdin
    if held is None:
        raise InputError("standard input is closed; pipe something in, or name a file")
    yield from stream_pieces(held.buffer, "standard input", options, account)
