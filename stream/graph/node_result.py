"""What results with a value for each node have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coterie.stream.events.strings import StringArray
from coterie.stream.events.tsv import Picked, format_rows

_ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class NodeResult:
    names: StringArray

    @cached_property
    def ids(self) -> list[str]:
        return self.names.tolist()


def node_rows(names: StringArray, nodes: np.ndarray, *columns: np.ndarray) -> Iterator[bytes]:
    """Blocks of lines: the id of each of these nodes, and its value in each column."""
    for start in range(0, len(nodes), _ROWS_AT_ONCE):
        some = nodes[start : start + _ROWS_AT_ONCE]
        yield format_rows(Picked(names, some), *(column[some] for column in columns))
