"""Turning texts into dense numbers, in order of first appearance.

Each text has a 64-bit key. A canonical decimal integer is its own key, and a text of up to seven
bytes is packed into a negative one, so neither is ever compared byte by byte. A longer text gets
a hash. Small integers index an array directly; all other keys share one open-addressed table.
"""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coterie.stream.errors import InputError
from coterie.stream.events.strings import StringArray
from coterie.stream.runtime.intrinsics import folded_product, load_word, prefetch
from coterie.stream.runtime.jit import hot, inline

# Unpredictable, so that no input can be made to collide. No number depends on it.
SECRET = int.from_bytes(os.urandom(7)) << 7 | 1
INTEGER_DIGITS = 18
FIND, ADD, RETIRE, APPEND = range(4)

_PACKED = -(1 << 62)  # packed keys start here, and hashes lie below
_MIXER = 0x2545F4914F6CDD1D
_DIRECT_PER_ID = 4
_GROUP = 128  # tokens whose memory is loaded together
_NAMES_AT_ONCE = 1 << 16
_NO_INTEGER = 2**63 - 1
_MOST_IDS = 2**31 - 2


class Tokens(NamedTuple):
    """Texts to look up, in order."""

    text: np.ndarray  # uint8
    keys: np.ndarray  # int64
    spans: np.ndarray  # int64 rows of start and end; read only where the key is negative
    spaces: np.ndarray  # uint8: the namespace that each belongs to
    actions: np.ndarray  # uint8: FIND, ADD if new, RETIRE once found, or APPEND even if known


class _Table(NamedTuple):
    """Entries hold a number plus one, so that zero means absent or retired."""

    text: np.ndarray  # uint8
    offsets: np.ndarray  # int64
    direct: np.ndarray  # int32 entries, indexed by key
    slots: np.ndarray  # int64 rows of key and entry. Key 0 is direct, so here it marks a free slot
    counts: np.ndarray  # int64: numbers given out, slots taken, least integer key in a slot


@inline
def integer_of(text: np.ndarray, start: int, end: int) -> int:
    """The value of a canonical decimal integer, or -1 for any other text."""
    if not 0 < end - start <= INTEGER_DIGITS or (text[start] == 48 and end - start > 1):
        return -1
    value = 0
    for position in range(start, end):
        digit = text[np.uint64(position)] - 48
        if not 0 <= digit <= 9:
            return -1
        value = value * 10 + digit
    return value


@inline
def key_of(text: np.ndarray, start: int, end: int, secret: int) -> int:
    key = integer_of(text, start, end)
    if key >= 0:
        return key
    key = end - start
    if key < 8:
        for position in range(start, end):
            key = key << 8 | text[np.uint64(position)]
        return _PACKED + key
    key = folded_product(key ^ secret, _MIXER)
    while start < end:
        key = folded_product(load_word(text, min(start, end - 8)) ^ secret, key ^ _MIXER)
        start += 8
    return _PACKED - 1 - (key & ~_PACKED)


@inline
def _home(slots: np.ndarray, key: int, secret: int) -> int:
    return folded_product(folded_product(key ^ secret, _MIXER), _MIXER) & (len(slots) - 1)


@inline
def _holds(table: _Table, number: int, text: np.ndarray, start: int, end: int) -> bool:
    """Whether a number stands for this text, which has eight bytes or more."""
    shift = table.offsets[number] - start
    if table.offsets[number + 1] != end + shift:
        return False
    while start < end - 8:
        if load_word(text, start) != load_word(table.text, start + shift):
            return False
        start += 8
    return load_word(text, end - 8) == load_word(table.text, end - 8 + shift)


@inline
def _probe(table: _Table, key: int, text: np.ndarray, start: int, end: int, slot: int) -> int:
    """From a slot on, the one that holds a text, or the one that should."""
    slots, retired = table.slots, -1
    while slots[slot, 0] != 0:
        if slots[slot, 0] == key:
            entry = slots[slot, 1]
            if key >= _PACKED or (entry > 0 and _holds(table, entry - 1, text, start, end)):
                return slot
            if entry == 0:  # used again, or an id that comes and goes would lengthen the search
                retired = slot
        slot = (slot + 1) & (len(slots) - 1)
    return slot if retired < 0 else retired


@inline
def _fill_slot(table: _Table, slot: int, key: int, entry: int) -> None:
    table.counts[1] += table.slots[slot, 0] == 0
    table.slots[slot, 0], table.slots[slot, 1] = key, entry
    if key >= 0:
        table.counts[2] = min(table.counts[2], key)


@inline
def _append(table: _Table, tokens: Tokens, index: int) -> int:
    """Give a token the next number, and return its entry."""
    key, end = tokens.keys[index], table.offsets[table.counts[0]]
    if key < 0:
        for position in range(tokens.spans[index, 0], tokens.spans[index, 1]):
            table.text[end] = tokens.text[position]
            end += 1
    else:
        start, rest = end, key // 10
        end += 1
        while rest:
            rest //= 10
            end += 1
        for position in range(end - 1, start - 1, -1):
            table.text[position] = 48 + key % 10
            key //= 10
    table.counts[0] += 1
    table.offsets[table.counts[0]] = end
    return table.counts[0]


@inline
def _approach(
    table: _Table, tokens: Tokens, space: int, first: int, starts: np.ndarray, secret: int
) -> None:
    """Find where the probe for each of a group of tokens can start, and load what it will read.

    Each step is taken for the whole group before the next, so that the waits for memory overlap.
    """
    keys, slots, hashed = tokens.keys[first : first + _GROUP], table.slots, False
    for index in range(len(keys)):
        key, starts[index] = keys[index], -1
        if tokens.spaces[first + index] != space:
            continue
        if 0 <= key < len(table.direct):
            prefetch(table.direct, key)
        else:
            starts[index] = _home(slots, key, secret)
            prefetch(slots, 2 * starts[index])
            prefetch(slots, 2 * starts[index] + 4)
            hashed |= key < _PACKED
    if not hashed:
        return
    for index in range(len(keys)):
        slot = starts[index]
        if slot >= 0:
            while (slots[slot, 0] != keys[index]) & (slots[slot, 0] != 0):
                slot = (slot + 1) & (len(slots) - 1)
            starts[index] = slot
            prefetch(table.offsets, slots[slot, 1] - 1)
    for index in range(len(keys)):
        if starts[index] >= 0:
            entry = slots[starts[index], 1]
            prefetch(table.text, table.offsets[max(entry - 1, 0)])
            prefetch(table.text, table.offsets[entry] - 1)


@hot
def _resolve(
    table: _Table, tokens: Tokens, space: int, numbers: np.ndarray, starts: np.ndarray, secret: int
) -> None:
    keys, direct, slots = tokens.keys, table.direct, table.slots
    for index in range(len(keys)):
        if index % _GROUP == 0:
            _approach(table, tokens, space, index, starts, secret)
        if tokens.spaces[index] != space:
            continue
        key, action, slot = keys[index], tokens.actions[index], -1
        if 0 <= key < len(direct):
            entry = direct[np.uint64(key)]
        else:
            start, end = tokens.spans[index, 0], tokens.spans[index, 1]
            slot = _probe(table, key, tokens.text, start, end, starts[index % _GROUP])
            entry = slots[slot, 1]
        numbers[index] = entry - 1
        if action == FIND or (action == ADD and entry > 0) or (action == RETIRE and entry == 0):
            continue
        entry = 0
        if action != RETIRE:
            entry = _append(table, tokens, index)
            numbers[index] = entry - 1
            if table.text[table.offsets[entry - 1]] == 0:
                continue
        if slot < 0:
            direct[key] = entry
        else:
            _fill_slot(table, slot, key, entry)


@hot
def _rehash(old: np.ndarray, table: _Table, secret: int) -> None:
    direct, slots = table.direct, table.slots
    for index in range(len(old)):
        key, entry = old[index, 0], old[index, 1]
        if entry == 0:
            continue
        if 0 <= key < len(direct):
            direct[key] = entry
            continue
        slot = _home(slots, key, secret)
        while slots[slot, 0] != 0:
            slot = (slot + 1) & (len(slots) - 1)
        _fill_slot(table, slot, key, entry)


@hot
def _fill_keys(text: np.ndarray, spans: np.ndarray, keys: np.ndarray, secret: int) -> None:
    for index in range(len(keys)):
        keys[index] = key_of(text, spans[index, 0], spans[index, 1], secret)


@hot
def _find(table: _Table, text: np.ndarray, secret: int) -> int:
    start, end = np.int64(0), len(text)
    key = key_of(text, start, end, secret)
    if 0 <= key < len(table.direct):
        return table.direct[key] - 1
    slot = _probe(table, key, text, start, end, _home(table.slots, key, secret))
    return table.slots[slot, 1] - 1


@hot
def _scan(text: np.ndarray, offsets: np.ndarray, wanted: np.ndarray) -> int:
    for number in range(len(offsets) - 2, -1, -1):
        start, left = offsets[number], len(wanted)
        if offsets[number + 1] - start == left:
            while left and text[np.uint64(start + left - 1)] == wanted[np.uint64(left - 1)]:
                left -= 1
            if not left:
                return number
    return -1


def scan_for(names: StringArray, text: str) -> int:
    """What `Interner.find` would give after `extend(names)`, with no index to build."""
    return -1 if text.startswith("\0") else _scan(names.text, names.offsets, _encoded(text))


def _encoded(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def _grown(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


class Interner:
    """One namespace of ids. One thread may add to it at a time."""

    def __init__(self) -> None:
        self._table = _Table(
            text=np.zeros(256, np.uint8),
            offsets=np.zeros(16, np.int64),
            direct=np.zeros(16, np.int32),
            slots=np.zeros((16, 2), np.int64),
            counts=np.array([0, 0, _NO_INTEGER]),
        )

    def __len__(self) -> int:
        return self._table.counts.item(0)

    @property
    def names(self) -> StringArray:
        """A view of the text of every number so far, retired ones included."""
        table = self._table
        offsets = table.offsets[: table.counts.item(0) + 1]
        return StringArray(table.text[: offsets[-1]], offsets)

    def find(self, text: str) -> int:
        """The number of a text, or -1."""
        return _find(self._table, _encoded(text), SECRET)

    def find_all(self, names: StringArray) -> np.ndarray:
        """The number of each text, or -1."""
        return self._resolve_names(names, FIND)

    def find_tokens(self, tokens: Tokens, space: int) -> np.ndarray:
        """The number of each token of one namespace, or -1."""
        numbers = np.empty(len(tokens.keys), np.int32)
        self._apply(tokens._replace(actions=np.full_like(tokens.actions, FIND)), space, numbers)
        return numbers

    def extend(self, names: StringArray) -> None:
        """Give these texts the next numbers.

        A text seen before moves to its new number. One that starts with a zero byte has been
        erased: it takes a number and is never found.
        """
        self._resolve_names(names, APPEND)

    def resolve(self, tokens: Tokens, space: int, numbers: np.ndarray) -> None:
        """Act on the tokens of one namespace, and write the number of each, or -1."""
        self._reserve(len(tokens.keys), len(tokens.text))
        self._apply(tokens, space, numbers)

    def _apply(self, tokens: Tokens, space: int, numbers: np.ndarray) -> None:
        _resolve(self._table, tokens, space, numbers, np.empty(_GROUP, np.int64), SECRET)

    def _resolve_names(self, names: StringArray, action: int) -> np.ndarray:
        numbers = np.empty(names.size, np.int32)
        for start in range(0, names.size, _NAMES_AT_ONCE):
            offsets = names.offsets[start : start + _NAMES_AT_ONCE + 1]
            count = len(offsets) - 1
            tokens = Tokens(
                text=names.text[offsets[0] : offsets[-1]].copy(),
                keys=np.empty(count, np.int64),
                spans=np.column_stack((offsets[:-1], offsets[1:])) - offsets[0],
                spaces=np.zeros(count, np.uint8),
                actions=np.full(count, action, np.uint8),
            )
            _fill_keys(tokens.text, tokens.spans, tokens.keys, SECRET)
            if action != FIND:
                self._reserve(count, len(tokens.text))
            self._apply(tokens, 0, numbers[start : start + count])
        return numbers

    def _reserve(self, ids: int, text_bytes: int) -> None:
        """Make room for the case that every coming token is new, since kernels cannot grow."""
        text, offsets, direct, slots, counts = self._table
        count, taken, least_integer = counts.tolist()
        if count + ids > _MOST_IDS:
            raise InputError(f"more than {_MOST_IDS:,} distinct ids; split the graph")
        text = _grown(text, offsets.item(count) + text_bytes + ids * INTEGER_DIGITS + 1)
        offsets = _grown(offsets, count + ids + 1)
        if least_integer < (count + ids) * _DIRECT_PER_ID:
            direct = _grown(direct, (count + ids) * _DIRECT_PER_ID)
        table = _Table(text, offsets, direct, slots, counts)
        if direct is not self._table.direct or 3 * (taken + ids) > 2 * len(slots):
            table = table._replace(
                slots=np.zeros((1 << (3 * (taken + ids) // 2).bit_length(), 2), np.int64),
                counts=np.array([count, 0, _NO_INTEGER]),
            )
            _rehash(slots, table, SECRET)
        self._table = table


@dataclass(frozen=True)
class Vocabulary:
    """The three namespaces. Words are titles, category lists and attribute names."""

    users: Interner = field(default_factory=Interner)
    items: Interner = field(default_factory=Interner)
    words: Interner = field(default_factory=Interner)
