"""Where temporary files go that may be larger than memory."""

import os

_ON_DISK = "/var/tmp"  # /tmp is memory on many systems


def spill_folder() -> str | None:
    """A `dir` for the functions of `tempfile`, which itself heeds `TMPDIR`."""
    return _ON_DISK if not os.environ.get("TMPDIR") and os.access(_ON_DISK, os.W_OK) else None
