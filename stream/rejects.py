"""The log of rejected lines in a store's folder: JSON Lines, so that any text stays text."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from coterie.stream.events import Rejected

LOG_NAME = "rejected.jsonl"
MOST_BYTES = 64 << 20  # past this, the older half goes


class RejectLog:
    """Only the holder of the writer's lock may change the log."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG_NAME

    def add(self, rejected: Sequence[Rejected]) -> None:
        if not rejected:
            return
        with self.path.open("a", encoding="ascii") as log:
            log.writelines(json.dumps(vars(entry)) + "\n" for entry in rejected)
            log.flush()
            os.fsync(log.fileno())
            size = log.tell()
        if size > MOST_BYTES:
            self._rewrite(lambda lines: lines[len(lines) // 2 :])

    def forget(self, names: Sequence[str]) -> None:
        """Drop every line that holds one of these ids, other than as part of a longer word."""
        if names and self.path.exists():
            mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
            self._rewrite(lambda lines: (x for x in lines if not mention.search(_text_of(x))))

    def _rewrite(self, keep: Callable[[list[str]], Iterable[str]]) -> None:
        draft = self.path.with_suffix(".draft")
        lines = self.path.read_text("ascii").splitlines(keepends=True)
        draft.write_text("".join(keep(lines)), "ascii")
        draft.replace(self.path)


def _text_of(line: str) -> str:
    try:
        return json.loads(line)["text"]
    except ValueError:  # cut short by a crash
        return line
