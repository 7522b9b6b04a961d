"""How an input would be read, without a store."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coterie.stream.events.fields import FIELDS
from coterie.stream.events.kinds import Kind, Rejected
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.times import in_seconds
from coterie.stream.parse.validate import ParsedRows
from coterie.stream.readers.read import ReadOptions, read_chunks

SHOWN = 5

_NUMBER_COLUMNS = {"weight": 0, "value": 0, "latitude": 0, "longitude": 1, "time": 1}


@dataclass
class Preview:
    stats: ReadStats = field(default_factory=ReadStats)
    events: list[list[str]] = field(default_factory=list)  # the first few of each kind
    accepted: int = 0
    rejected: int = 0
    first_rejected: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read(self, source: Any, options: ReadOptions) -> None:
        """Read to the end. After an `InputError`, this holds what came before it."""
        name, chunks = read_chunks(source, replace(options, dated=True), self.stats)
        shown = np.zeros(len(Kind), np.int64)
        for chunk in chunks:
            rows, good = chunk.rows, chunk.rows.problems == 0
            chosen = []
            for kind in np.flatnonzero(np.bincount(rows.kinds, good, len(Kind)) * (shown < SHOWN)):
                found = np.flatnonzero(good & (rows.kinds == kind))[: SHOWN - shown[kind]]
                shown[kind] += len(found)
                chosen += found.tolist()
            self.events += (list(_spell(rows, row)) for row in sorted(chosen))
            for row in np.flatnonzero(~good)[: SHOWN - len(self.first_rejected)].tolist():
                line, text = chunk.locate(row)
                bad = Rejected(chunk.source or name, line, rows.reason(row), text)
                self.first_rejected.append(bad)
            self.accepted += int(good.sum())
            self.rejected += int((~good).sum())
            self.notes += chunk.notes


def _spell(rows: ParsedRows, row: int) -> Iterator[str]:
    kind = Kind(rows.kinds[row])
    yield kind.word
    for index, name in enumerate(FIELDS[kind]):
        if name in _NUMBER_COLUMNS:
            number = float(rows.numbers[row, _NUMBER_COLUMNS[name]])
            number = in_seconds(number) if name == "time" else number
            yield "" if math.isnan(number) else repr(number).removesuffix(".0")
        else:
            yield rows.text(row, index)
