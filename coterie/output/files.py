"""Writing files whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coterie.output.console import write_blocks
from coterie.stream.errors import CoterieError, UsageError
from coterie.stream.runtime.drafts import drafted

STANDARD_OUTPUT = Path("-")


def check_writable(path: Path) -> None:
    """Refuse now what `write_whole` would refuse after the work."""
    if path == STANDARD_OUTPUT or _is_stream(path):
        return
    if path.is_dir():
        raise CoterieError(f"cannot write {path}: it is a folder; name a file")
    if path.exists() and not os.access(path, os.W_OK):
        raise CoterieError(f"cannot write {path}: it is read-only; name another file")
    with _explaining(path):
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def check_distinct(outputs: list[Path | None], inputs: list[str | None]) -> None:
    taken = {Path(name).resolve() for name in inputs if name and Path(name).is_file()}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(f"{path} is named twice, and would be overwritten; name another file")
        taken.add(path.resolve())


def write_whole(files: Mapping[Path, Iterable[bytes]]) -> None:
    """No file is put in place until all are complete."""
    with contextlib.ExitStack() as drafts:
        for path, blocks in files.items():
            if path == STANDARD_OUTPUT:
                write_blocks(blocks)
                continue
            drafts.enter_context(_explaining(path))
            draft = path if _is_stream(path) else drafts.enter_context(drafted(path.resolve()))
            with draft.open("wb") as file:
                file.writelines(blocks)
            if draft != path and path.exists():
                shutil.copymode(path, draft)


def _is_stream(path: Path) -> bool:
    """A pipe or a device must be written to, and never replaced."""
    return path.is_fifo() or path.is_char_device()


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CoterieError(
            f"cannot write {path}: {error.strerror}; check that its folder exists and has room"
        ) from error
