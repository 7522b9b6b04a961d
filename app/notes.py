"""Readers' notes reach Python callers as warnings. A command tells them as plain lines."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

from coterie.console import tell
from coterie.stream.errors import InputWarning


@contextlib.contextmanager
def showing_notes() -> Iterator[None]:
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, InputWarning):
            tell(str(message))
        else:
            show_other(message, category, *rest, **named)

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        yield
