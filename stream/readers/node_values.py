"""A value for each node, such as its part or its weight, from a file, a mapping or a sequence."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.fields import SKIP, Columns, meaning
from coterie.stream.events.interner import Interner, Vocabulary, integer_of
from coterie.stream.events.kinds import Batch, Kind
from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.parse.batches import gather_batches
from coterie.stream.parse.blocks import ByteSource
from coterie.stream.parse.delimited import text_chunks
from coterie.stream.parse.numbers import EXACT, LONG, numeral_texts, parse_numeral
from coterie.stream.parse.schema import Schema
from coterie.stream.parse.sniffer import fixed_layout
from coterie.stream.readers.read import ReadOptions, ReadStats
from coterie.stream.readers.strict import read_columns, strict
from coterie.stream.runtime.jit import kernel

_VALUE_HEADER = re.compile(
    r"(node\W?_?)?(part(ition)?|block|shard|cluster|community|label|weight|size)\W?_?(id)?", re.I
)
_OWN_ROWS = re.compile(rb'(?:[^\x00-\x20"\xef][^\x00-\x1f]*+\t\d++\n)++')


@dataclass(frozen=True)
class NodeValues:
    """Row r gives the value `texts.at(codes[r])` to the id `ids.names.at(owners[r])`.

    With no ids, row r belongs to the node whose id is r, or r + 1.
    """

    source: str
    texts: StringArray
    codes: np.ndarray
    ids: Interner | None = None
    owners: np.ndarray | None = None

    def codes_of(self, nodes: StringArray) -> np.ndarray:
        """Each node's index into `texts`, or -1 if it has no value."""
        if self.ids is None:
            rows = self._rows_by_position(nodes)
            return np.append(self.codes, np.int32(-1))[np.minimum(rows, len(self.codes))]
        by_id = np.full(len(self.ids) + 1, -1, np.int32)
        by_id[self.owners] = self.codes
        if len(clashes := np.flatnonzero(by_id[self.owners] != self.codes)):
            raise InputError(
                f"{self.source} gives {self.describe(clashes[0])} two different values; keep one"
            )
        return by_id[self.ids.find_all(nodes)]

    def codes_of_all(self, nodes: StringArray, noun: str) -> np.ndarray:
        """As `codes_of`, but a node with no value is an error."""
        codes = self.codes_of(nodes)
        if len(missing := np.flatnonzero(codes < 0)):
            others = f" or {len(missing) - 1:,} more" if len(missing) > 1 else ""
            unmatched = self.unmatched(nodes)
            hint = f", though it does for {self.describe(unmatched[0])}" if len(unmatched) else ""
            raise InputError(
                f"{self.source} gives no {noun} for the node {nodes.at(missing[0])!r}{others}"
                f"{hint}; every node needs one, under its id as the graph spells it"
            )
        return codes

    def unmatched(self, nodes: StringArray) -> np.ndarray:
        """The rows that belong to no node."""
        if self.ids is None:
            rows = np.arange(len(self.codes))
            return rows[~np.isin(rows, self._rows_by_position(nodes))]
        known = np.zeros(len(self.ids) + 1, np.bool_)
        known[self.ids.find_all(nodes)] = True
        return np.flatnonzero(~known[self.owners])

    def describe(self, row: int) -> str:
        if self.ids is None or self.owners is None:
            return f"row {row + 1:,}"
        return repr(self.ids.names.at(self.owners[row]))

    def numbers(self) -> np.ndarray:
        """The number that each of `texts` spells, or NaN."""
        text, offsets = self.texts
        forms, values = _parse_numerals(text, offsets)
        if len(long := np.flatnonzero(forms == LONG)):
            values[long] = numeral_texts(text, offsets[long], offsets[long + 1]).astype(float)
        return np.where((forms == EXACT) | (forms == LONG), values, np.nan)

    def _rows_by_position(self, nodes: StringArray) -> np.ndarray:
        numbers = whole_numbers(nodes)
        problem = f"{self.source} has one value a row and no ids"
        remedy = "give rows of id and value instead"
        if numbers.min() < 0:
            odd = nodes.at(int(numbers.argmin()))
            raise InputError(f"{problem}, and the node {odd!r} is no row number; {remedy}")
        if numbers.min() > 0 and numbers.max() < len(self.codes):
            raise InputError(
                f"{problem}, and the graph's ids, {numbers.min():,} to {numbers.max():,}, do not "
                f"show if its {len(self.codes):,} rows count from 0 or from 1; {remedy}"
            )
        return numbers - min(numbers.min(), 1)


def _columns_named(header: Sequence[str]) -> Columns | None:
    named = [at for at, name in enumerate(header) if name]
    if len(named) < 2:
        return None
    ids = [at for at in named if meaning(header[at]) in ("id", "user")]
    values = [at for at in named if _VALUE_HEADER.fullmatch(header[at])]
    id_at = (ids or [at for at in named if at not in values[:1]])[0]
    value_at = next(at for at in values + named if at != id_at)
    return tuple({id_at: 0, value_at: 1}.get(at, SKIP) for at in range(len(header)))


_SCHEMA = Schema(("id", "value"), Kind.ITEM, _columns_named)  # a value is any text, or absent


def read_values(source: Any, name: str, encoding: str | None = None) -> NodeValues:
    """`name` stands for the source in messages, unless that is a file."""
    if isinstance(source, str | os.PathLike):
        return _read_file(os.fsdecode(source), encoding)
    if hasattr(source, "items"):
        ids = pack_strings(str(key) for key, _ in source.items())
        return keyed_values(name, ids, *_encode(value for _, value in source.items()))
    if isinstance(source, Sequence | np.ndarray):
        return NodeValues(name, *_encode(source))
    raise UsageError(f"cannot read {name} from a {type(source).__name__}; give a mapping or a path")


def keyed_values(
    source: str, ids: StringArray, texts: StringArray, codes: np.ndarray
) -> NodeValues:
    interner = Interner()
    interner.extend(ids)
    return NodeValues(source, texts, codes, interner, interner.find_all(ids))


def _encode(values: Iterable[Any]) -> tuple[StringArray, np.ndarray]:
    seen: dict[str, int] = {}
    codes = np.fromiter((seen.setdefault(str(value), len(seen)) for value in values), np.int32)
    return pack_strings(seen), codes


def _read_file(path: str, encoding: str | None) -> NodeValues:
    name = "standard input" if path == "-" else path
    vocabulary, options = Vocabulary(), ReadOptions(encoding=encoding, schema=_SCHEMA)
    batches = _own_rows(path, vocabulary) or read_columns(path, vocabulary, options)
    pairs = [(batch.events.first, batch.events.second) for batch in batches]
    if not len(vocabulary.items):
        raise InputError(f"{name} holds no rows; give rows of id and value")
    owners, codes = map(np.concatenate, zip(*pairs, strict=True))
    if codes.max() < 0:
        return NodeValues(name, vocabulary.items.names, owners)
    texts = vocabulary.words.names
    # Above ids that are text, the reader sees a header only in names that it knows.
    header = int(
        codes[0] == 0 and 0 not in codes[1:] and bool(_VALUE_HEADER.fullmatch(texts.at(0)))
    )
    return NodeValues(name, texts, codes[header:], vocabulary.items, owners[header:])


def _own_rows(path: str, vocabulary: Vocabulary) -> Iterator[Batch] | None:
    """If a file is as `partition` writes it, no id may pass for a header or a comment."""
    data = b""
    if path != "-" and os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            data = file.read()
    if not _OWN_ROWS.fullmatch(data):
        return None
    layout = fixed_layout("\t", _SCHEMA.types, (0, 1))
    layout = layout._replace(dialect=layout.dialect._replace(comments=False))
    source = ByteSource(io.BytesIO(data), path, None)
    chunks = text_chunks(source, ReadStats(), lambda _: layout)
    return strict(gather_batches(chunks, vocabulary, path, 1 << 20, _SCHEMA))


def whole_numbers(names: StringArray) -> np.ndarray:
    """The value of each text that is a plain decimal integer, and -1 for any other."""
    return _whole_numbers(names.text, names.offsets)


@kernel
def _whole_numbers(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    values = np.empty(len(offsets) - 1, np.int64)
    for index in range(len(values)):
        values[index] = integer_of(text, offsets[index], offsets[index + 1])
    return values


@kernel
def _parse_numerals(text: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    forms, values = np.empty(len(offsets) - 1, np.uint8), np.empty(len(offsets) - 1)
    for index in range(len(values)):
        forms[index], values[index] = parse_numeral(text, offsets[index], offsets[index + 1], False)
    return forms, values
