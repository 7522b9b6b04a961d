"""A graph written again: in another order of edges, and in the formats that peers read."""

import copy
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from coterie.output.files import write_whole
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.graph.builder import SLICE_ENTRIES, even_spans
from coterie.stream.graph.matrices import to_scipy
from coterie.stream.graph.source import GraphSource
from coterie.stream.readers.node_values import whole_numbers

_MOST_TOTAL_WEIGHT = 1 << 30  # peers sum weights in 32 bits
_WEIGHT_STEPS = 1000


class GraphFiles:
    """Each file is made in `folder` when it is first asked for. This holds the edges in memory."""

    def __init__(self, source: Path, opened: GraphSource, folder: Path) -> None:
        self.source, self.folder = source, folder
        self.names, self.scale, self.graph = opened.names, opened.scale, opened.load()
        self.given_sizes = opened.node_weights  # those in the file, if it has any

    def with_sizes(self, sizes: np.ndarray) -> "GraphFiles":
        """The same graph with these whole node weights. Its files take the place of these."""
        other = copy.copy(self)
        other.graph = self.graph._replace(sizes=sizes)
        for name in ("metis", "arrays", "node_weights"):
            vars(other).pop(name, None)
        return other

    @cached_property
    def node_weights(self) -> Path:
        """Rows of id and weight."""
        rows = format_rows(Picked(self.names, np.arange(self.names.size)), self._whole_sizes)
        write_whole({self.folder / "weights.tsv": [rows]})
        return self.folder / "weights.tsv"

    @property
    def weighs_nodes(self) -> bool:
        return bool((self.graph.sizes != 1).any())

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each node's id in a reordered file: its own, unless some id is no integer."""
        ids = whole_numbers(self.names)
        return ids if ids.min() >= 0 else np.arange(len(ids))

    @cached_property
    def metis(self) -> Path:
        """Line i is the node `names.at(i)`, so peers meet the nodes in the order that we do."""
        write_whole({self.folder / "graph.metis": self._metis_lines()})
        return self.folder / "graph.metis"

    @cached_property
    def arrays(self) -> Path:
        """The same graph as compressed sparse rows, for a peer with no reader of its own."""
        rows, path = self._rows, self.folder / "graph.npz"
        weights, sizes = self._whole_weights, self._whole_sizes
        offsets, neighbors = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
        np.savez(path, offsets=offsets, neighbors=neighbors, weights=weights, sizes=sizes)
        return path

    def reordered(self, order: str) -> Path:
        """The edges "shuffled" or "sorted", with `numbers` for ids."""
        ids = self.numbers
        edges, alone = sparse.triu(self._rows).tocoo(), ids[self.graph.degrees == 0]
        # A loop keeps a node that has no edges.
        ends = np.array([np.append(ids[edges.row], alone), np.append(ids[edges.col], alone)])
        weights = np.append(edges.data.astype(float) / self.scale, np.ones(len(alone)))
        ends.sort(axis=0)
        places = np.lexsort(ends[::-1])
        if order == "shuffled":
            random = np.random.default_rng(0)
            random.shuffle(places)
            ends = np.where(random.random(len(places)) < 0.5, ends, ends[::-1])
        header, columns = b"", [ends[0][places], ends[1][places]]
        if (weights != 1).any():
            header, columns = b"user\tother\tweight\n", [*columns, weights[places]]
        write_whole({self.folder / f"{order}.tsv": [header, format_rows(*columns)]})
        return self.folder / f"{order}.tsv"

    @cached_property
    def _rows(self) -> sparse.csr_array:
        return to_scipy(self.graph)

    @cached_property
    def _whole_weights(self) -> np.ndarray:
        """Peers take only whole weights. Their results are still scored on the true ones."""
        weights = self._rows.data.astype(float)
        if (weights != np.floor(weights)).any() or weights.sum() > _MOST_TOTAL_WEIGHT:
            weights *= min(_WEIGHT_STEPS / weights.mean(), _MOST_TOTAL_WEIGHT / weights.sum())
        return np.maximum(np.rint(weights), 1).astype(np.int32)

    @property
    def _whole_sizes(self) -> np.ndarray:
        return self.graph.sizes.astype(np.int64)

    def _metis_lines(self) -> Iterator[bytes]:
        rows, weights = self._rows, self._whole_weights
        weighted = bool((weights != 1).any())
        sizes = self._whole_sizes if self.weighs_nodes else None
        form = f" 0{int(sizes is not None)}{int(weighted)}".replace(" 000", "")
        yield f"{self.names.size} {rows.nnz // 2}{form}\n".encode()
        for low, high in even_spans(self.graph.degrees, SLICE_ENTRIES):
            first, last = rows.indptr[low], rows.indptr[high]
            columns = [rows.indices[first:last] + 1, weights[first:last]][: 1 + weighted]
            ends = (rows.indptr[low + 1 : high + 1] - first) * len(columns)
            # Numbers are spelled one a line, and -1 marks where a node's line is to end.
            numbers = np.insert(np.column_stack(columns).ravel().astype(np.int64), ends, -1)
            if sizes is not None:
                starts = np.append(0, ends[:-1]) + np.arange(high - low)
                numbers = np.insert(numbers, starts, sizes[low:high])
            yield format_rows(numbers).replace(b"\n", b" ").replace(b"-1 ", b"\n")
