"""Saying how to install an optional extra."""

import contextlib
from collections.abc import Iterator

from coterie.stream.errors import CoterieError


@contextlib.contextmanager
def importing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CoterieError(
            f"this needs {error.name}, which is not installed; run pip install 'coterie[{extra}]'"
        ) from None
