"""Calling a public function with a command's parameters, which have the same names."""

from collections.abc import Callable
from typing import Any, TypeVar

import typer

from coterie.output.console import showing_notes, showing_progress

Result = TypeVar("Result")


def parameters(context: typer.Context, *own: str) -> dict[str, Any]:
    """All but `--json` and those that the command uses itself."""
    return {name: x for name, x in context.params.items() if name not in (*own, "as_json")}


def call(work: Callable[..., Result], arguments: dict[str, Any], **changed: Any) -> Result:
    with showing_notes(), showing_progress() as progress:
        return work(**arguments | changed, progress=progress)
