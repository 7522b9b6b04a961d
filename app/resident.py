"""Measuring memory as RssAnon, which leaves out mapped files."""

import contextlib
from pathlib import Path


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
