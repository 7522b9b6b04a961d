"""Parquet files as chunks, a run of rows at a time."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from coterie.stream.errors import InputError
from coterie.stream.parse.batches import Chunk
from coterie.stream.parse.blocks import ByteSource
from coterie.stream.parse.cells import ROWS_AT_ONCE
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.readers.frames import Frame, arrow_frame
from coterie.stream.readers.objects import frame_chunks
from coterie.stream.runtime.optional import importing_extra
from coterie.stream.runtime.spill import spill_folder

_MAGIC = b"PAR1"


def parquet_chunks(
    file: Any, source: ByteSource, options: ReadOptions, stats: ReadStats
) -> Iterator[Chunk]:
    with importing_extra("parquet"):
        import pyarrow
        from pyarrow.parquet import ParquetFile
    with ExitStack() as stack:
        if not _is_plain_file(file):
            # The index is at the end, so a pipe or a compressed file is read from a copy.
            file = stack.enter_context(tempfile.TemporaryFile(dir=spill_folder()))
            file.writelines(source)
        try:
            table = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            frames = map(_checked_frame, table.iter_batches(ROWS_AT_ONCE, use_threads=False))
            yield from frame_chunks(frames, source.name, options, stats)
        except (pyarrow.ArrowException, OSError, UnicodeError) as failure:
            cause = str(failure).partition("\n")[0].rstrip(".")
            raise InputError(f"{source.name}: cannot be read as Parquet ({cause})") from None


def _checked_frame(batch: Any) -> Frame:
    batch.validate(full=True)  # a damaged file could hold offsets that point anywhere
    return arrow_frame(batch)


def _is_plain_file(file: Any) -> bool:
    if not isinstance(file, io.FileIO) or not file.seekable():
        return False
    position = file.tell()
    file.seek(0)
    opening = file.read(len(_MAGIC))
    file.seek(position)
    return opening == _MAGIC
