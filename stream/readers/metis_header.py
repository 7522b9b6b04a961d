"""The first line of a METIS graph, and telling such a graph from a list of edges without it."""

import re
from typing import NamedTuple

from coterie.stream.errors import InputError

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


def looks_like_metis(head: bytes, ended: bool, name: str) -> bool:
    """Whether an input's opening bytes are lists of neighbours that agree with each other.

    It is an error if they fit both a METIS graph and a list of edges, and show neither.
    """
    lines = head[:SAMPLE_BYTES].splitlines()
    whole = ended and len(head) < SAMPLE_BYTES and len(lines) <= _SAMPLE_LINES
    ample = len(head) >= SAMPLE_BYTES or len(lines) > _SAMPLE_LINES
    lines = [x for x in (lines if whole else lines[:-1])[:_SAMPLE_LINES] if not x.startswith(b"%")]
    if not lines or (header := parse_header(lines[0])) is None:
        return False
    rows = [line.split() for line in lines[1:]]
    if not (lists := _agreeing_lists(header, rows)):
        return False
    widths = set(map(len, rows)) - {0}
    like_edges = widths <= {len(lines[0].split())}
    if like_edges and (not widths or any(node in lists[node] for node in lists)):
        return False
    ends = sum(map(len, lists.values()))
    if whole:
        return len(rows) >= header.nodes and ends == 2 * header.edges
    if like_edges and not ample:
        return False
    mutual = any(x in lists and x != node for node in lists for x in lists[node])
    if len(widths) > 2 or (mutual and ample) or any(other in lists for other in lists[1]):
        return True
    if ample and ends * header.nodes == 2 * header.edges * len(rows):
        raise InputError(
            f"{name}: could be a METIS graph or a list of edges; "
            "pass --format metis or --format table"
        )
    return False


def _agreeing_lists(header: Header, rows: list[list[bytes]]) -> dict[int, set[int]]:
    """Each node's neighbours, or nothing if the rows cannot be that."""
    numeric = all(word.isdigit() and len(word) < 19 for row in rows for word in row)
    if not numeric or len(rows) > header.nodes + 1:
        return {}
    lists = dict(enumerate(({*map(int, row[header.lead :: header.step])} for row in rows), 1))
    for node, neighbors in lists.items():
        for other in neighbors:
            if not 1 <= other <= header.nodes or node not in lists.get(other, {node}):
                return {}
    return lists
