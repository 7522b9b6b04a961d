"""Giving a command the options of a query or a reader, from their one definition."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from coterie.options import FLAG, FLAG_OR_ALL, Option, options_of

Command = Callable[..., None]
_METAVARS = {int: "INTEGER", float: "FLOAT", str: "TEXT"}


def taking(shape: Any) -> Callable[[Command], Command]:
    """The command's `**options` become those of `shape`. It gets only those that were given."""
    options = options_of(shape)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            for name, option in options.items():
                text = given.pop(name)
                if option.form is FLAG_OR_ALL and given.pop(f"{name}_all"):
                    given[name] = "all"
                elif isinstance(text, str):
                    given[name] = option.read(_flag(name), text)
                elif text:
                    given[name] = text
            if "context" in given:
                given["context"].params = {k: x for k, x in given.items() if k != "context"}
            command(**given)

        *own, _ = inspect.signature(command).parameters.values()
        added = [x for name, option in options.items() for x in _parameters(name, option)]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {x.name: x.annotation for x in (*own, *added)}
        return run

    return decorate


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parameters(name: str, option: Option) -> list[inspect.Parameter]:
    def parameter(name: str, kind: Any, default: Any, **described: Any) -> inspect.Parameter:
        short = [f"-{name}"] * (len(name) == 1)
        annotation = Annotated[kind, typer.Option(_flag(name), *short, **described)]
        keyword = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, keyword, default=default, annotation=annotation)

    if option.form is FLAG:
        return [parameter(name, bool, False, help=option.help)]
    if option.form is FLAG_OR_ALL:
        plain, _, whole = option.help.partition("; all ")
        return [
            parameter(name, bool, False, help=f"{plain}."),
            parameter(f"{name}_all", bool, False, help=f"The same, but it {whole}"),
        ]
    metavar = option.metavar or _METAVARS.get(option.form.parse)  # type: ignore[call-overload]
    kind = list[str] | None if option.repeated else str | None
    return [parameter(name, kind, None, help=option.help, metavar=metavar)]
