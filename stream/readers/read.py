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
from coterie.stream.parse.batches import Chunk, gather_batches
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.readers.detect import file_chunks, stream_chunks
from coterie.stream.readers.objects import object_chunks

__all__ = ["ReadOptions", "ReadStats", "read_batches", "read_chunks"]

_DEFAULTS = ReadOptions()


def read_batches(
    source: Any,
    vocabulary: Vocabulary,
    options: ReadOptions = _DEFAULTS,
    batch_events: int = 1 << 20,
    stats: ReadStats | None = None,
) -> Iterator[Batch]:
    """Read events, adding their new ids to the vocabulary.

    The source is a path, "-" for standard input, a binary file object, bytes, an iterable of
    tuples or dicts, a NumPy array, a data frame, a SciPy sparse matrix or a NetworkX graph.
    A bad line is listed in its batch. An input that cannot be read raises `InputError`, after
    the batches that came before the fault. `stats` is filled in with what is no event.

    >>> vocabulary = Vocabulary()
    >>> batch = next(read_batches([("rate", "ann", "cafe", 5)], vocabulary))
    >>> batch.new_items.tolist(), batch.events.values.tolist()
    (['cafe'], [5.0])
    """
    if batch_events < 1:
        raise UsageError(f"a batch must hold at least one event, not {batch_events}")
    name, chunks = read_chunks(source, options, stats)
    return gather_batches(chunks, vocabulary, name, batch_events, options.schema)


def read_chunks(
    source: Any, options: ReadOptions, stats: ReadStats | None = None
) -> tuple[str, Iterable[Chunk]]:
    """The source's name in messages, and its rows."""
    stats = stats or ReadStats()
    if isinstance(source, str) and source == "-":
        return "standard input", _standard_chunks(options, stats)
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if os.path.isdir(path):
            from coterie.stream.readers.dump_folders import dump_chunks

            return path, dump_chunks(Path(path), options, stats)
        return path, file_chunks(path, options, stats)
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    if callable(getattr(source, "read", None)):
        name = source.name if isinstance(getattr(source, "name", None), str) else "the stream"
        return name, stream_chunks(source, name, options, stats)
    name = f"the {type(source).__name__}"
    if options.format not in (None, "events", "table"):
        raise UsageError(f"{name} is no file, and so has no format; leave that out")
    return name, object_chunks(source, name, options, stats)


def _standard_chunks(options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    # Held here so that an exit cannot close it under a waiting thread, which would abort Python.
    held = sys.stdin
    if held is None:
        raise InputError("standard input is closed; pipe something in, or name a file")
    yield from stream_chunks(held.buffer, "standard input", options, stats)
