"""Reading numbers and times exactly: common ones in a kernel, and the rest in bulk by NumPy."""

from datetime import UTC, datetime

import numpy as np

from coterie.stream.runtime.jit import hot, inline

EXACT, LONG, DATE, MALFORMED, AMBIGUOUS = range(5)
LONGEST_NUMERAL = 64

_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _LOWER_E = b"+,-.0e"


@inline
def _digits(text: np.ndarray, position: int, end: int, value: int) -> tuple[int, int]:
    """Append a run of digits to a value, which stops growing once a double cannot hold it."""
    while position < end and 0 <= text[position] - _ZERO <= 9:
        if value < 1 << 53:
            value = value * 10 + text[position] - _ZERO
        position += 1
    return position, value


@inline
def _sign(text: np.ndarray, position: int, end: int) -> tuple[int, int]:
    if position < end and (text[position] == _MINUS or text[position] == _PLUS):
        return position + 1, -1 if text[position] == _MINUS else 1
    return position, 1


@hot
def parse_numeral(text: np.ndarray, start: int, end: int, decimal_comma: bool) -> tuple[int, float]:
    """Classify a cell, and give its value if that is EXACT.

    When the digits and the power of ten are both exact doubles, one multiplication or division
    rounds correctly. `1,234` is AMBIGUOUS unless the input is known to use decimal commas.
    """
    if end - start > LONGEST_NUMERAL:
        return MALFORMED, 0.0
    first, sign = _sign(text, start, end)
    position, digits = _digits(text, first, end, np.int64(0))
    whole, decimals = position - first, 0
    if whole == 4 and end - start >= 10 and text[position] == text[position + 3] == _MINUS:
        return DATE, 0.0
    if position < end and (text[position] == _POINT or text[position] == _COMMA):
        mark = position
        grouped = text[mark] == _COMMA and not decimal_comma and 0 < digits < 1000
        position, digits = _digits(text, mark + 1, end, digits)
        decimals = position - mark - 1
        if grouped and decimals == 3 and position == end:
            return AMBIGUOUS, 0.0
    exponent = -decimals
    if position + 1 < end and text[position] | 32 == _LOWER_E:
        first, direction = _sign(text, position + 1, end)
        position, power = _digits(text, first, end, np.int64(0))
        if position == first:
            return MALFORMED, 0.0
        exponent += direction * power
    if position < end or whole + decimals == 0:
        return MALFORMED, 0.0
    if digits >= 1 << 53 or abs(exponent) >= len(_POWERS):
        return LONG, 0.0
    size = digits * _POWERS[exponent] if exponent >= 0 else digits / _POWERS[-exponent]
    return EXACT, sign * size


@hot
def _copy_cells(text: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(starts)):
        for index in range(ends[row] - starts[row]):
            byte = text[starts[row] + index]
            out[row, index] = _POINT if byte == _COMMA else byte


def numeral_texts(text: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The cells as a NumPy string array, with decimal commas turned into points."""
    width = int((ends - starts).max())
    cells = np.zeros((len(starts), width), np.uint8)
    _copy_cells(text, starts.copy(), ends.copy(), cells)
    return cells.view(f"S{width}").ravel()


def seconds_of(moment: datetime) -> float:
    """Unix time. A time with no zone is taken as UTC, so that every machine reads it alike."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def unix_times(moments: np.ndarray) -> np.ndarray:
    """Seconds for an array of `datetime64`; NaN where it has none."""
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def parse_times(texts: np.ndarray) -> np.ndarray:
    """Unix times for ISO 8601 texts; infinity for one that is no time."""
    texts = np.strings.rstrip(texts, b"Z")
    # NumPy is the faster, but it reads no zones, and one bad text fails the whole array.
    plain = np.strings.strip(texts, b"0123456789-T :.") == b""
    plain &= (np.strings.count(texts, b"-") == 2) & (np.strings.rfind(texts, b" ") <= 10)
    times = np.empty(len(texts))
    try:
        times[plain] = unix_times(texts[plain].astype("datetime64[us]"))
    except ValueError:
        plain[:] = False
    times[~plain] = list(map(_parse_time, texts[~plain].tolist()))
    return times


def _parse_time(text: bytes) -> float:
    try:
        return seconds_of(datetime.fromisoformat(text.decode().removesuffix(" UTC")))
    except ValueError:
        return np.inf
