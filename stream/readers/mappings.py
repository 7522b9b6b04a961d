"""Encoded maps, each one event, as rows. The work is done a key at a time."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import compress, repeat
from typing import Any

import msgspec
import numpy as np

from coterie.stream.errors import UsageError
from coterie.stream.events.fields import FIELDS, KINDS, SKIP, matched_columns
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.cells import ALL, CellWriter, Chosen, joined_categories
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.reasons import (
    DEEPEST_EVENT,
    LARGE_EVENT,
    LONGEST_LINE,
    MALFORMED_EVENT,
    NO_TYPE,
    NOT_SCALAR,
    TOO_DEEP,
)
from coterie.stream.parse.validate import ParsedRows

Map = dict[str, Any]

_NUMBERS = {word: int(kind) for word, kind in KINDS.items()}
_UNKNOWN = 255
_SCALARS = {str, int, float, bytes, datetime, type(None)}
_MOST_NOTES = 8
_MOST_KEYS = 32  # in all the maps of a chunk; with more, each map is searched for nesting


class MapReader:
    """The first map of an input decides whether maps need a type, and what other keys mean."""

    def __init__(
        self, decode: Callable[[bytes], Map], name: str, options: ReadOptions, stats: ReadStats
    ) -> None:
        if options.columns is not None:
            raise UsageError(f"{name}: its fields are named by their keys; leave out --columns")
        self._decode, self._name, self._options, self._stats = decode, name, options, stats
        self._default = _NUMBERS.get(options.kind or "", _UNKNOWN)
        self._aliases: dict[str, str] | None = None
        self._noted: set[str] = set()

    def read(self, encoded: list[bytes]) -> tuple[ParsedRows, list[str]]:
        problems = np.zeros(len(encoded), np.uint8)
        maps = self._decoded(encoded, problems)
        if self._aliases is None and (first := next(filter(None, maps), None)):
            self._aliases = self._settle(first)
        keys: set[str] = set().union(*maps)
        kinds = self._kinds(maps)
        writer, ignored = CellWriter(len(maps)), set()
        present = np.flatnonzero(np.bincount(kinds)).tolist()
        for number in present:
            mask = kinds == number
            rows = ALL if len(present) == 1 else np.flatnonzero(mask)
            some = maps if len(present) == 1 else list(compress(maps, mask.tobytes()))
            if number == _UNKNOWN:
                problems[mask & (problems == 0)], kinds[mask] = NO_TYPE, 0
                continue
            used = self._put_fields(writer, rows, some, Kind(number), keys, problems)
            others = (keys if some is maps else set().union(*some)) - used - {"type"}
            if len(others) > _MOST_KEYS or any(_nests(_column(some, key)) for key in others):
                deep = np.array([_is_deeper(one, DEEPEST_EVENT) for one in some])
                problems[np.flatnonzero(mask)[deep]] = TOO_DEEP
            ignored |= others
        alike = len(present) == 1
        return writer.rows(Kind(kinds[0]) if alike else kinds, problems), self._notes(ignored)

    def _decoded(self, encoded: list[bytes], problems: np.ndarray) -> list[Map]:
        if max(map(len, encoded)) > LONGEST_LINE:
            problems[[len(one) > LONGEST_LINE for one in encoded]] = LARGE_EVENT
            encoded = [one if len(one) <= LONGEST_LINE else b"" for one in encoded]
        maps: list[Map] = []
        decoded = map(self._decode, encoded)
        while len(maps) < len(encoded):
            try:
                maps.extend(decoded)  # keeps what came before a failure, and then goes on after it
            except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as failure:
                problem = TOO_DEEP if isinstance(failure, RecursionError) else MALFORMED_EVENT
                problems[len(maps)] = problems[len(maps)] or problem
                maps.append({})
        return maps

    def _settle(self, first: Map) -> dict[str, str]:
        """The key that stands for each field, where maps are the rows of a table."""
        word = first.get("type")
        if self._options.kind == "events" or (isinstance(word, str) and word in KINDS):
            return {}
        kind, keys = self._options.table_kind, list(first)[:_MOST_KEYS]
        pairs = zip(matched_columns(kind, keys), keys, strict=True)
        aliases = {FIELDS[kind][field]: key for field, key in pairs if field != SKIP}
        if self._options.kind is None:
            if "type" in first or not {"user", "other"} <= set(aliases):
                return {}
            self._default = int(kind)
        self._stats.columns = [f"{field} ({key})" for field, key in aliases.items()]
        return aliases

    def _kinds(self, maps: list[Map]) -> np.ndarray:
        words = _column(maps, "type")
        if words.count(words[0]) == len(words):
            words = words[:1]
        # A type that is given and unknown is a mistake, and must not get the default.
        numbers: dict[Any, int] = {None: self._default} | _NUMBERS
        unknown = _UNKNOWN if self._options.kind is None or not self._aliases else self._default
        if _nests(words):
            words = [word if type(word) in _SCALARS else "" for word in words]
        found = np.frombuffer(bytes(map(numbers.get, words, repeat(unknown))), np.uint8)
        return np.broadcast_to(found, len(maps)).copy()

    def _put_fields(
        self,
        writer: CellWriter,
        rows: Chosen,
        maps: list[Map],
        kind: Kind,
        keys: set[str],
        problems: np.ndarray,
    ) -> set[str]:
        """Returns the keys that were used."""
        used = set()
        aliases = self._aliases if self._aliases and kind == self._default else {}
        for field, name in enumerate(FIELDS[kind]):
            if (key := aliases.get(name, name)) not in keys:
                continue
            used.add(key)
            values = _column(maps, key)
            if name == "categories":
                values = [joined_categories(x) if _is_text_list(x) else x for x in values]
            if _nests(values):
                odd = [type(value) not in _SCALARS for value in values]
                odd_rows = np.arange(len(problems))[rows][odd]
                problems[odd_rows[problems[odd_rows] == 0]] = NOT_SCALAR + field
                values = [None if bad else value for value, bad in zip(values, odd, strict=True)]
            writer.put_values(rows, field, values)
        return used

    def _notes(self, ignored: set[str]) -> list[str]:
        keys = sorted(ignored - self._noted)[: _MOST_NOTES - len(self._noted)]
        self._noted.update(keys)
        return [f"{self._name}: ignored the key {key[:60]!r}" for key in keys]


def _column(maps: list[Map], key: str) -> list[Any]:
    return list(map(dict.get, maps, repeat(key)))


def _nests(values: list[Any]) -> bool:
    return not _SCALARS.issuperset(map(type, values))


def _is_text_list(value: Any) -> bool:
    return type(value) is list and {str, int}.issuperset(map(type, value))


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner: Iterator[Any] = iter(value.values() if isinstance(value, dict) else value)
    return levels == 0 or any(_is_deeper(one, levels - 1) for one in inner)
