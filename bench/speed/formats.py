"""Speed cases for ingesting the same edges in each format, beside plain integers."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from coterie.bench.harness.process import Cost
from coterie.bench.harness.workload import Workload
from coterie.bench.speed.store import ingest_anew
from coterie.bench.speed.timers import GRAPH, GRAPH_FILE, NEW, Baseline, call, capped, rows, table

_ROWS_AT_ONCE = 1 << 16


def _edges(workload: Workload) -> np.ndarray:
    return np.loadtxt(workload.graph_file, np.int64)


def _written(row: Callable[[int, int], bytes], workload: Workload, header: bytes = b"") -> Path:
    path, edges = workload.new_path(), workload.shared(_edges)
    with path.open("wb") as file:
        file.write(header)
        for start in range(0, len(edges), _ROWS_AT_ONCE):
            file.writelines(map(row, *edges[start : start + _ROWS_AT_ONCE].T.tolist()))
    return path


def _lines(template: bytes, header: bytes = b"") -> Callable[[Workload], Path]:
    return partial(_written, lambda *pair: template % pair, header=header)


def _maps(encode: Callable[[Any], bytes], end: bytes) -> Callable[[Workload], Path]:
    return partial(_written, lambda a, b: encode({"type": "friend", "user": a, "other": b}) + end)


def _table(workload: Workload, text: bool) -> Any:
    import pyarrow
    import pyarrow.compute

    columns = [pyarrow.array(column) for column in workload.shared(_edges).T]
    if text:
        join = pyarrow.compute.binary_join_element_wise
        columns = [join("user", column.cast("string"), "-") for column in columns]
    return pyarrow.table(columns, ["source", "target"])


def _parquet(workload: Workload) -> Path:
    from pyarrow.parquet import write_table

    write_table(_table(workload, text=False), path := workload.new_path())
    return path


def _polars(workload: Workload) -> Any:
    import polars

    return polars.from_arrow(_table(workload, text=True))


# What makes each input, and the packages that it needs.
_INPUTS: dict[str, tuple[Callable[[Workload], Any], tuple[str, ...]]] = {
    "string ids": (_lines(b"user-%d\tuser-%d\n"), ()),
    "quoted CSV": (_lines(b'"%d","%d"\r\n', b'"source","target"\r\n'), ()),
    "psql": (_lines(b" %13d | %14d\n", b" first_user_id | second_user_id\n---+---\n"), ()),
    "JSON Lines": (_maps(msgspec.json.encode, b"\n"), ()),
    "msgpack": (_maps(msgspec.msgpack.encode, b""), ()),
    "Parquet": (_parquet, ("pyarrow",)),
    "pandas integers": (lambda x: _table(x, text=False).to_pandas(), ("pyarrow", "pandas")),
    "pandas text": (lambda x: _table(x, text=True).to_pandas(), ("pyarrow", "pandas")),
    "polars text": (_polars, ("pyarrow", "polars")),
}


def _ingest(make: Callable[[Workload], Any], workload: Workload) -> Cost:
    source = make(workload)
    return call(ingest_anew, NEW, lambda _: source)(workload)


_PLAIN = Baseline("ingesting plain integers", call(ingest_anew, NEW, GRAPH_FILE))

CASES = table(
    rows(f"format {name}", capped(GRAPH), partial(_ingest, make), baseline=_PLAIN)
    for name, (make, packages) in _INPUTS.items()
    if all(map(importlib.util.find_spec, packages))
)
