"""What a reader learns about an input besides its events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from coterie.stream.events.fields import FIELDS
from coterie.stream.events.kinds import Kind


@dataclass
class ReadStats:
    """Filled in while an input is read, and complete once its last batch has been taken.

    Every line is an event, a rejected line, a comment, or removed by a rule.
    """

    format: str = ""
    columns: list[str] = field(default_factory=list)  # the field that each fills, or "-"
    comments: int = 0  # with blank lines, titles, headers and footers
    implied: int = 0  # events with no line of their own, such as the nodes of a matrix
    removed: Counter[str] = field(default_factory=Counter)  # rows, by the rule that removed them
    counts: Counter[str] = field(default_factory=Counter)  # of a graph's pairs, loops and ratings
    node_weights: np.ndarray | None = None  # of a METIS graph's nodes, in order

    def name_columns(self, kind: Kind, columns: Iterable[int]) -> None:
        fields = dict(enumerate(FIELDS[kind]))
        self.columns = [fields.get(field, "-") for field in columns]
