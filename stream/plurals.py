"""Counts in messages."""

import re


def counted(count: int, things: str, thing: str = "") -> str:
    """A number and its noun. Without `thing`, the singular is made of the first plural word.

    >>> counted(1200, "lines"), counted(1, "zero entries"), counted(1, "ratings of venues")
    ('1,200 lines', '1 zero entry', '1 rating of venues')
    """
    if count != 1:
        return f"{count:,} {things}"
    return "1 " + (thing or re.sub(r"(ie)?s\b", lambda end: "y" if end[1] else "", things, count=1))
