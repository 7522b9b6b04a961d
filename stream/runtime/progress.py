"""How long work tells its caller where it is."""

from collections.abc import Callable

# Called with the stage, the amount done, and the whole amount if that is known.
Progress = Callable[[str, int, int | None], None]


def quietly(stage: str, done: int, total: int | None) -> None:
    """Tell nobody."""
