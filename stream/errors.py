"""The errors that Coterie raises. Each message names the cause, and any remedy."""

import warnings
from collections.abc import Iterable


class CoterieError(Exception):
    """The base of every error that is the user's to fix."""


class UsageError(CoterieError, ValueError):
    """An argument or option that cannot be used."""


class InputError(CoterieError, ValueError):
    """An input that cannot be read, or an event that is not valid."""


class StoreError(CoterieError):
    """A store that is missing, damaged, too new or out of disk space."""


class StoreBusyError(StoreError):
    """A store that already has its one writer."""


class InputWarning(UserWarning):
    """What a caller should know about how an input was read."""


def warn_of(notes: Iterable[str]) -> None:
    """Warn the caller of the function that calls this."""
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=3)
