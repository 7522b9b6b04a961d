"""Times that are numbers, but not Unix seconds."""

from collections.abc import Iterable

from coterie.stream.errors import InputError
from coterie.stream.runtime.jit import hot

_YEAR_10000 = 253_402_300_800.0
# As Unix times, these are all in 1970 or after 2500.
_LOOKALIKES = {
    (25_000, 60_000): "a spreadsheet's day numbers",
    (19_000_101, 21_000_101): "dates without dashes",
    (19_000_101_000_000, 21_000_101_000_000): "dates and times without dashes",
}


@hot
def in_seconds(time: float) -> float:
    """What would be past every date as seconds is milliseconds, microseconds or nanoseconds."""
    for _ in range(3):
        if time >= _YEAR_10000:
            time /= 1000
    return time


def refuse_doubtful_times(times: Iterable[float], name: str, columns: str) -> None:
    """Given a table's first times, of which it takes only as many as it needs."""
    suspects, first = _LOOKALIKES, None
    for time in times:
        first = first or time
        suspects = {(low, high): x for (low, high), x in suspects.items() if low <= time <= high}
        if not suspects:
            return
    if first:
        raise InputError(
            f"{name}: its times, such as {first:.15g}, look like {next(iter(suspects.values()))}; "
            f"write them as 2024-01-31, or if they are seconds pass --columns {columns}"
        )
