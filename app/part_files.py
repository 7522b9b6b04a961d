"""The formats in which a partition is written: rows with ids, METIS's and DGL's."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from coterie.partitioning import Partitioning
from coterie.stream.names import Names
from coterie.stream.tsv import Picked, format_rows

_ROWS_AT_ONCE = 1 << 18


def part_rows(result: Partitioning) -> Iterator[bytes]:
    return _rows(result.names, np.arange(len(result.parts)), result.parts)


def move_rows(result: Partitioning) -> Iterator[bytes]:
    if result.earlier is not None:
        yield from _rows(result.names, result.moved, result.earlier, result.parts)


def metis_lines(result: Partitioning) -> list[bytes]:
    return [format_rows(result.in_id_order())]


def dgl_files(result: Partitioning, folder: Path, node_type: str) -> dict[Path, Iterable[bytes]]:
    # DGL's loader takes no other name for a partitioner than this one and "random".
    facts = {"algo_name": "metis", "num_parts": int(result.parts.max()) + 1, "version": "1.0.0"}
    return {
        folder / f"{node_type}.txt": metis_lines(result),
        folder / "partition_meta.json": [json.dumps(facts, indent=4).encode(), b"\n"],
    }


def _rows(names: Names, nodes: np.ndarray, *columns: np.ndarray) -> Iterator[bytes]:
    for start in range(0, len(nodes), _ROWS_AT_ONCE):
        some = nodes[start : start + _ROWS_AT_ONCE]
        yield format_rows(Picked(names, some), *(column[some] for column in columns))
