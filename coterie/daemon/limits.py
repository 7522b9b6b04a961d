"""What the daemon refuses, and how it says so."""

from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.runtime.jit import CompilingStopped

MOST_BODY_BYTES = 16 << 20
MOST_EVENTS = 1 << 20  # in one body
MOST_REJECTED = 100_000  # in one body, since each costs the writer a line in its log
MOST_TARGET_BYTES = 8192  # of a path with its query
MOST_HEAD_BYTES = 1 << 16  # of a request's headers that have not ended
BODY_SECONDS = 60
STALL_SECONDS = 20  # for which a client may keep the daemon waiting
REJECTED_LINES = "application/vnd.coterie.rejected+json"  # of lines that a client could not read


class Refusal(CoterieError):
    """An HTTP status, and the cause and remedy that go with it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message


def is_foreseen(error: Exception) -> bool:
    """Whether its message says all, with no traceback."""
    return isinstance(error, CoterieError | CompilingStopped)


def status_of(error: Exception) -> int:
    if isinstance(error, Refusal):
        return error.status
    if isinstance(error, CompilingStopped):
        return 503
    return 400 if isinstance(error, InputError | UsageError) else 500
