"""The formats in which a partition is written: rows with ids, JSON, METIS's and DGL's."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coterie.stream.errors import warn_of
from coterie.stream.events.tsv import format_rows
from coterie.stream.graph.node_result import node_rows
from coterie.stream.readers.node_values import whole_numbers
from coterie.tasks.partition_result import Partitioning

_KEYS_AT_ONCE = 1 << 14  # each is a few Python objects


def part_rows(result: Partitioning) -> Iterator[bytes]:
    return node_rows(result.names, np.arange(len(result.parts)), result.parts)


def move_rows(result: Partitioning) -> Iterator[bytes]:
    if result.earlier is not None:
        yield from node_rows(result.names, result.moved, result.earlier, result.parts)


def json_with_assignment(figures: dict[str, Any], result: Partitioning) -> Iterator[bytes]:
    """One object, written a run of nodes at a time so as to stay within a memory budget."""
    yield json.dumps(figures | {"assignment": {}}).removesuffix("}}").encode()
    for start in range(0, len(result.parts), _KEYS_AT_ONCE):
        stop = min(start + _KEYS_AT_ONCE, len(result.parts))
        ids, parts = result.names.first(stop).since(start), result.parts[start:stop]
        pairs = json.dumps(dict(zip(ids.tolist(), parts.tolist(), strict=True)), ensure_ascii=False)
        yield b", " * bool(start) + pairs[1:-1].encode()
    yield b"}}\n"


def metis_lines(result: Partitioning) -> list[bytes]:
    return [format_rows(result.in_id_order())]


def dgl_files(result: Partitioning, folder: Path, node_type: str) -> dict[Path, Iterable[bytes]]:
    """Line i is the node i, from 0."""
    parts = result.in_id_order()
    if whole_numbers(result.names).min() > 0:
        parts = np.insert(parts, 0, result.roomiest)
        warn_of([f"DGL counts from 0, so node 0 was added, with no edges, to part {parts[0]}"])
    # DGL's loader takes no other name for a partitioner than this one and "random".
    facts = {"algo_name": "metis", "num_parts": int(result.parts.max()) + 1, "version": "1.0.0"}
    return {
        folder / f"{node_type}.txt": [format_rows(parts)],
        folder / "partition_meta.json": [json.dumps(facts, indent=4).encode(), b"\n"],
    }
