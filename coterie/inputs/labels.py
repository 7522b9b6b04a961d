"""Reading the labels of nodes."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from coterie.recommend.related.metrics import Labels
from coterie.stream.events.strings import pack_strings
from coterie.stream.graph.source import GraphSource
from coterie.stream.parse.blocks import ByteSource


def read_labels(labels: Any, source: GraphSource) -> Labels | None:
    """A file may give a node several labels, one a row. Ids that are no nodes are passed over."""
    if labels is None:
        return None
    from coterie.stream.readers.node_values import read_values

    values = read_values(labels, "the labels", source.options.read.encoding)
    if values.ids is None:
        nodes, codes = np.arange(source.names.size), values.codes_of(source.names)
    else:
        nodes, codes = source.find_all(values.ids.names)[values.owners], values.codes
    known = (nodes >= 0) & (codes >= 0)
    return Labels(nodes[known], codes[known], source.names.size)


def read_communities(path: Path, source: GraphSource) -> Labels:
    """The form in which SNAP publishes communities: the ids of one on each line."""
    with path.open("rb") as file:
        text = b"".join(ByteSource(file, str(path), source.options.read.encoding)).decode(
            errors="replace"
        )
    lines = [line.split() for line in text.splitlines() if not line.startswith("#")]
    nodes = source.find_all(pack_strings(itertools.chain.from_iterable(lines)))
    codes = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    return Labels(nodes[nodes >= 0], codes[nodes >= 0], source.names.size)
