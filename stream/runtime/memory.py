"""What partitioning needs in memory, and holding it to a budget."""

import contextlib
import math
import re
from pathlib import Path

from coterie.stream.errors import UsageError

# Peaks of RssAnon, rounded up: the interpreter with its kernels and buffers; each node over all
# levels, beside its id's text; and each node of the coarsest graph, which is held whole.
_BASE_BYTES = 224 << 20
_NODE_BYTES = 128
_COARSE_NODE_BYTES, _COARSE_NODES_A_PART = 400, 80
_MOST_BUFFER_BYTES = 64 << 20

_UNITS = {"": 0, "K": 10, "M": 20, "G": 30, "T": 40}


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text such as 512M or 1.5GiB. Units are powers of 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", str(size).upper())
    if not match:
        raise UsageError(f"cannot read the size {size!r}; write it like 512M or 2G")
    return int(float(match[1]) * 2 ** _UNITS[match[2]])


def show_size(size: int) -> str:
    return f"{math.ceil(size / 2**20)}M"


def buffer_bytes(memory: int | None) -> int:
    """The edges that may stay on the heap before the rest go to scratch space."""
    return _MOST_BUFFER_BYTES if memory is None else min(_MOST_BUFFER_BYTES, memory // 32)


def needed_bytes(nodes: int, id_bytes: int, k: int) -> int:
    coarse = min(nodes, _COARSE_NODES_A_PART * k) * _COARSE_NODE_BYTES
    return (_BASE_BYTES + nodes * _NODE_BYTES + id_bytes + coarse) * 32 // 31


def anonymous_bytes(process_id: int, alone: bool = False) -> int:
    """Of a process and, unless `alone`, its descendants; 0 without the /proc of Linux."""
    folder = Path("/proc", str(process_id))
    total = 0
    # A process or thread may end between any two of these reads.
    with contextlib.suppress(OSError):
        for line in (folder / "status").read_bytes().splitlines():
            if line.startswith(b"RssAnon:"):
                total += int(line.split()[1]) * 1024
        for thread in () if alone else (folder / "task").iterdir():
            children = (thread / "children").read_bytes().split()
            total += sum(anonymous_bytes(int(child)) for child in children)
    return total
