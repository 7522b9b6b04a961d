"""Checks on the arguments that several of the library's functions take."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from coterie.stream.errors import UsageError


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")


def check_one_pipe(*sources: Any) -> None:
    if sum(isinstance(source, str) and source == "-" for source in sources) > 1:
        raise UsageError("only one input can be standard input; give the others as files")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise UsageError(f"the seed is {seed!r}; give a whole number from 0 to {2**32 - 1}")


def check_count(name: str, value: int | None, least: int, most: int = 2**31 - 1) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        raise UsageError(f"{name} is {value!r}; give a whole number from {least} to {most:,}")


Methods = Mapping[str, Sequence[str]]


def check_method(method: str, methods: Methods, **settings: object) -> None:
    check_choice("method", method, list(methods))
    for name, value in settings.items():
        if value is not None and name not in methods[method]:
            takers = " or ".join(other for other in methods if name in methods[other])
            raise UsageError(f"{method} takes no {name}; leave it out, or use {takers}")


def is_url(store: str) -> bool:
    return store.lower().startswith(("http:/", "https:/"))  # a Path keeps one slash of the two


def is_store(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.exists(
        os.path.join(source, "data.mdb")
    )
