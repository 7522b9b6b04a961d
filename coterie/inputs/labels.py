"""Reading the labels of nodes."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from coterie.recommend.related.metrics import Labels
from coterie.recommend.related.source import Network
from coterie.stream.events.strings import pack_strings
from coterie.stream.parse.blocks import ByteSource


def read_labels(source: Any, network: Network, encoding: str | None = None) -> Labels | None:
    """A file may give a node several labels, one a row. Ids that are no nodes are passed over."""
    if source is None:
        return None
    from coterie.stream.readers.node_values import read_values

    values = read_values(source, "the labels", encoding)
    if values.ids is None:
        nodes, codes = np.arange(network.names.size), values.codes_of(network.names)
    else:
        nodes, codes = network.find_all(values.ids.names)[values.owners], values.codes
    known = (nodes >= 0) & (codes >= 0)
    return Labels(nodes[known], codes[known], network.names.size)


def read_communities(path: Path, network: Network, encoding: str | None) -> Labels:
    """The form in which SNAP publishes communities: the ids of one on each line."""
    with path.open("rb") as file:
        text = b"".join(ByteSource(file, str(path), encoding)).decode(errors="replace")
    lines = [line.split() for line in text.splitlines() if not line.startswith("#")]
    nodes = network.find_all(pack_strings(itertools.chain.from_iterable(lines)))
    codes = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    return Labels(nodes[nodes >= 0], codes[nodes >= 0], network.names.size)
