"""The log of rejected lines in a store's folder: JSON Lines, so that any text stays text.

Each entry ends with the users whom its line names, which is how `forget` finds it.
"""

import contextlib
import json
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from coterie.stream.events.kinds import Rejected
from coterie.stream.runtime.drafts import drafted
from coterie.stream.store.marks import mark_of

LOG_NAME = "rejected.jsonl"
MOST_BYTES = 64 << 20  # past this, the older half goes
_USERS = b', "users": ['
_WORD = re.compile(r"""[^\s,;|:"'()\[\]{}]+""")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_MOST_SEARCHES = 64  # with more ids, reading every entry is quicker


class RejectLog:
    """Only the holder of the writer's lock may change the log."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG_NAME

    def add(self, rejected: Sequence[Rejected], marks: Container[int]) -> None:
        """Log the lines that name nobody who has one of these marks of forgetting."""
        entries = [_with_users(vars(line)) for line in rejected]
        if marks:
            entries = [x for x in entries if not any(mark_of(y) in marks for y in x["users"])]
        if not entries:
            return
        with self._opened(self.path, "ab") as log:
            log.writelines(map(_line_of, entries))
        if self.path.stat().st_size > MOST_BYTES:
            data = self.path.read_bytes()
            self._rewrite([data[data.index(b"\n", len(data) // 2) + 1 :]])

    def forget(self, users: Iterable[str]) -> None:
        """Drop every line that names one of these users."""
        if not (names := set(users)) or not self.path.exists():
            return
        data = self.path.read_bytes()
        if not data.endswith(b"]}\n") or data.count(b"\n") != data.count(_USERS):
            # Format 1 listed no users, and a crash can cut a line short.
            self._rewrite([data := b"".join(map(_with_users_listed, data.splitlines()))])
        # An id such as `ann lee` is often why its line was rejected, and is then no one field.
        phrases = [spelling for x in names if not _WORD.fullmatch(x) for spelling in _spellings(x)]
        needles = [json.dumps(name) for name in names] + [json.dumps(x)[1:-1] for x in phrases]
        kept, start, view = [], 0, memoryview(data)
        for begin, end in _lines_holding(
            data, needles if len(needles) < _MOST_SEARCHES else ["\n"]
        ):
            if _names_any(_entry_of(data[begin:end]), names, phrases):
                kept.append(view[start:begin])
                start = end
        if kept:
            self._rewrite([*kept, view[start:]])

    def _rewrite(self, parts: Iterable[bytes | memoryview]) -> None:
        for stale in self.path.parent.glob("*.draft"):  # left by a kill, with lines since forgotten
            stale.unlink()
        with drafted(self.path) as draft, self._opened(draft, "wb") as log:
            log.writelines(parts)

    @contextlib.contextmanager
    def _opened(self, path: Path, mode: str) -> Iterator[IO[bytes]]:
        """A file as private as the log, or at first as the store, and durable on closing."""
        model = self.path if self.path.exists() else self.path.with_name("data.mdb")
        permissions = model.stat().st_mode & 0o777
        with open(path, mode, opener=lambda name, flags: os.open(name, flags, permissions)) as file:
            if path != model:
                os.fchmod(file.fileno(), permissions)
            yield file
            file.flush()
            os.fsync(file.fileno())


def _line_of(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _entry_of(line: bytes) -> dict[str, Any]:
    """A damaged line becomes the text of an entry."""
    text = line.decode(errors="replace")
    with contextlib.suppress(ValueError, TypeError, KeyError):
        if isinstance((entry := json.loads(text))["text"], str):
            return _with_users(entry)
    return _with_users(vars(Rejected(LOG_NAME, 0, "this entry was damaged", text)))


def _with_users_listed(line: bytes) -> bytes:
    return _line_of(_entry_of(line)) if line.strip() else b""


def _with_users(entry: dict[str, Any]) -> dict[str, Any]:
    """In a line whose fields could not be told apart, any word might be a user."""
    if entry.get("users") is not None:
        return entry
    text = entry["text"]
    words = [*text.split("\t"), *text.split(), *_WORD.findall(text.replace("\\\\", "\\"))]
    for quoted in _QUOTED.findall(text) if "\\" in text or " " in text else ():
        with contextlib.suppress(ValueError):
            words.append(json.loads(quoted))
    return entry | {"users": list(dict.fromkeys(words))}


def _spellings(name: str) -> set[str]:
    """As it stands in text, in JSON and in a Python tuple."""
    return {name, json.dumps(name, ensure_ascii=False)[1:-1], repr(name)[1:-1]}


def _names_any(entry: dict[str, Any], names: set[str], phrases: list[str]) -> bool:
    text = entry["text"]
    found = (re.search(rf"(?<!\w){re.escape(x)}(?!\w)", text) for x in phrases if x in text)
    return not names.isdisjoint(entry["users"]) or any(found)


def _lines_holding(data: bytes, needles: list[str]) -> list[tuple[int, int]]:
    spans = set()
    for needle in map(str.encode, needles):
        end = 0
        while (at := data.find(needle, end)) >= 0:
            end = data.index(b"\n", at) + 1
            spans.add((data.rfind(b"\n", 0, at) + 1, end))
    return sorted(spans)
