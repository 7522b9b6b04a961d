"""Node vectors as users get them, and as word2vec text."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.graph.node_result import NodeResult
from coterie.stream.runtime.threads import in_order

_NUMBERS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Embedding(NodeResult):
    """Row i of `vectors`, which are float32, belongs to `ids[i]`."""

    vectors: np.ndarray

    @property
    def escapes_ids(self) -> bool:
        """Whether an id has a space, at which word2vec text would end it."""
        return ord(" ") in self.names.text

    def word2vec(self) -> Iterator[bytes]:
        """Blocks of text. If `escapes_ids`, every id has %20 for a space and %25 for a %."""
        count, dimensions = self.vectors.shape
        step, escaping = _NUMBERS_AT_ONCE // dimensions, self.escapes_ids

        def lines_from(start: int) -> bytes:
            rows = np.arange(start, min(start + step, count))
            lines = format_rows(Picked(self.names, rows), *self.vectors[rows].T)
            if escaping:
                lines = lines.replace(b"%", b"%25").replace(b" ", b"%20")
            return lines.replace(b"\t", b" ")

        yield f"{count} {dimensions}\n".encode()
        yield from in_order(lines_from, range(0, count, step))
