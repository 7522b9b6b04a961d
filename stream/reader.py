"""The one way in: files, pipes and Python objects become batches of events with dense ids."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from coterie.stream.account import Account
from coterie.stream.batches import Piece, gather_batches
from coterie.stream.blocks import Feed
from coterie.stream.errors import InputError, UsageError
from coterie.stream.events import Batch
from coterie.stream.foreign import refuse_by_name
from coterie.stream.ids import Vocabulary
from coterie.stream.objects import object_pieces
from coterie.stream.options import ReadOptions
from coterie.stream.text import text_pieces

__all__ = ["ReadOptions", "read_batches"]

_DEFAULTS = ReadOptions()


def read_batches(
    source: Any,
    vocabulary: Vocabulary,
    options: ReadOptions = _DEFAULTS,
    batch_events: int = 1 << 20,
) -> Iterator[Batch]:
    """Read events, adding their new ids to the vocabulary.

    The source is a path, "-" for standard input, a binary file object, bytes, an iterable of
    tuples or dicts, a NumPy array, a data frame, a SciPy sparse matrix or a NetworkX graph.
    A bad line is listed in its batch. An input that cannot be read raises `InputError`, after
    the batches that came before the fault.

    >>> vocabulary = Vocabulary()
    >>> batch = next(read_batches([("rate", "ann", "cafe", 5)], vocabulary))
    >>> batch.new_items.tolist(), batch.events.values.tolist()
    (['cafe'], [5.0])
    """
    if batch_events < 1:
        raise UsageError(f"a batch must hold at least one event, not {batch_events}")
    name, pieces = _pieces(source, options)
    return gather_batches(pieces, vocabulary, name, batch_events)


def _pieces(source: Any, options: ReadOptions) -> tuple[str, Iterable[Piece]]:
    """The source's name in messages, and its rows."""
    if isinstance(source, str) and source == "-":
        return "standard input", _stream_pieces(sys.stdin.buffer, "standard input", options)
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        return path, _file_pieces(path, options)
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    if callable(getattr(source, "read", None)):
        name = source.name if isinstance(getattr(source, "name", None), str) else "the stream"
        return name, _stream_pieces(source, name, options)
    name = f"the {type(source).__name__}"
    return name, object_pieces(source, name, options)


def _file_pieces(path: str, options: ReadOptions) -> Iterator[Piece]:
    try:
        file = io.FileIO(path)
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder; name the files in it") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path and its permissions") from None
    with file:
        if options.format is None:
            refuse_by_name(path)
        yield from _stream_pieces(file, path, options)


def _stream_pieces(file: Any, name: str, options: ReadOptions) -> Iterator[Piece]:
    feed = Feed(file, name, options.encoding)
    if options.format in ("json", "jsonl", "msgpack"):
        from coterie.stream.messages import json_pieces, msgpack_pieces

        read = msgpack_pieces if options.format == "msgpack" else json_pieces
        return read(feed, options, Account(options.format))
    return text_pieces(feed, options)
