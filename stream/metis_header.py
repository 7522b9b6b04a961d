"""The first line of a METIS graph, and telling such a graph from a list of edges without it."""

import re
from typing import NamedTuple

SAMPLE_BYTES = 1 << 16

_SAMPLE_LINES = 200
_HEADER = re.compile(rb"\s*(\d{1,18})\s+(\d{1,18})(?:\s+([01]{1,3})(?:\s+(\d{1,4}))?)?\s*")


class Header(NamedTuple):
    nodes: int
    edges: int
    sizes: int  # numbers at the start of each line: its size,
    weights: int  # and then its weights
    step: int  # numbers for each neighbour: 2 if edges have weights

    @property
    def lead(self) -> int:
        return self.sizes + self.weights


def parse_header(line: bytes) -> Header | None:
    if not (found := _HEADER.fullmatch(line)):
        return None
    sized, weighted, edge_weighted = map(int, (found[3] or b"").decode().zfill(3))
    weights = max(int(found[4] or 1), 1) * weighted
    return Header(int(found[1]), int(found[2]), sized, weights, 1 + edge_weighted)


def looks_like_metis(head: bytes, ended: bool) -> bool:
    """Whether an input's opening bytes are lists of neighbours that agree with each other."""
    whole = ended and len(head) < SAMPLE_BYTES
    lines = head[:SAMPLE_BYTES].splitlines()[: None if whole else -1]
    whole &= len(lines) <= _SAMPLE_LINES
    lines = [line for line in lines[:_SAMPLE_LINES] if not line.startswith(b"%")]
    if not lines or (header := parse_header(lines[0])) is None:
        return False
    rows = [line.split() for line in lines[1:]]
    widths = set(map(len, rows)) - {0}
    if widths <= {len(lines[0].split())} or len(rows) > header.nodes + 1:
        return False
    if not all(word.isdigit() and len(word) < 19 for row in rows for word in row):
        return False
    lists = dict(enumerate(({*map(int, row[header.lead :: header.step])} for row in rows), 1))
    for node, neighbors in lists.items():
        for other in neighbors:
            if not 1 <= other <= header.nodes or node not in lists.get(other, {node}):
                return False
    if whole:
        return len(rows) >= header.nodes and sum(map(len, lists.values())) == 2 * header.edges
    return len(widths) > 2 or any(other in lists for other in lists[1])
