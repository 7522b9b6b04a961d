"""The commands that ask a store for picks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

import coterie
from coterie.cli.open_store import open_store
from coterie.cli.options import AsJson, Count, Dask, StoreOrUrl, StorePath
from coterie.cli.query_options import taking
from coterie.options import Page, PeopleOptions, RecommendOptions, TableOptions
from coterie.output.console import showing_progress, tell, write_blocks, write_json, write_table
from coterie.stream.errors import UsageError
from coterie.stream.plurals import counted

if TYPE_CHECKING:
    from coterie.recommend.ranking.results import Pick, Ranking

User = Annotated[str | None, typer.Argument(help="Whom the picks are for.")]
Everyone = Annotated[bool, typer.Option("--all", help="Rows of user, pick and score for everyone.")]
UsersFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="The same rows for the users in a file.")
]


@taking(RecommendOptions)
def recommend(
    location: StoreOrUrl,
    user: User = None,
    n: Count = 10,
    everyone: Everyone = False,
    users: UsersFile = None,
    partition: Annotated[int | None, typer.Option(help="What this partition likes.")] = None,
    as_json: AsJson = False,
    dask: Dask = None,
    **options: Any,
) -> None:
    """Pick items for a user, for many users, or for a partition."""
    if sum([user is not None, everyone, users is not None, partition is not None]) != 1:
        raise UsageError("give exactly one of USER, --all, --users FILE and --partition P")
    if user is None and ("explain" in options or (as_json and partition is None)):
        raise UsageError("--explain needs a USER, and --json a USER or --partition")
    if partition is not None and "model" in options:
        raise UsageError("what a partition likes has no --model; leave that out")
    if dask is not None and not everyone and users is None:
        raise UsageError("--dask is for --all and --users")
    with open_store(location) as store:
        if user is not None:
            _write_ranking(store.recommend(user, n, **options), as_json)
        elif partition is not None:
            _write_ranking(store.favorites(partition, n, **options), as_json)
        else:
            _write_rows(partial(store.recommend_all, n, **options, client=dask), users)


@taking(PeopleOptions)
def people(
    location: StoreOrUrl,
    user: User = None,
    n: Count = 10,
    everyone: Everyone = False,
    users: UsersFile = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find people whom a user may know."""
    if sum([user is not None, everyone, users is not None]) != 1:
        raise UsageError("give exactly one of USER, --all and --users FILE")
    if user is None and ("explain" in options or as_json):
        raise UsageError("--explain and --json need a USER")
    with open_store(location) as store:
        if user is None:
            _write_rows(partial(store.people_all, n, **options), users)
        else:
            _write_ranking(store.people(user, n, **options), as_json, of_people=True)


@taking(Page)
def similar(
    location: StoreOrUrl,
    item: Annotated[str, typer.Argument(help="The item's id.")],
    n: Count = 10,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the items that are most like one."""
    with open_store(location) as store:
        _write_ranking(store.similar(item, n, **options), as_json)


def _write_rows(ask: Callable[..., Iterator[bytes]], users: str | None) -> None:
    names = None
    if users is not None:
        from coterie.stream.readers.strict import read_users

        names = read_users(users)
    with showing_progress() as progress:
        write_blocks(ask(users=names, progress=progress))


def _write_ranking(ranking: "Ranking", as_json: bool, of_people: bool = False) -> None:
    if ranking.note:
        tell(ranking.note)
    if ranking.user is not None and ranking.partition is None:
        kind = "people" if of_people else "items"
        tell(f"{ranking.user} is not in the store, so these are the popular {kind}")
    if as_json:
        write_json(ranking.to_json())
        return
    header = ["person", "score", "source"] if of_people else ["item", "score", "title", "source"]
    if any(pick.because is not None for pick in ranking):
        header.append("because")
    write_table(header, ([_cells(pick)[name] for name in header] for pick in ranking))


def _cells(pick: "Pick") -> dict[str, Any]:
    return pick.to_json() | {"item": pick.id, "person": pick.id, "because": _reasons(pick)}


def _reasons(pick: "Pick") -> str:
    people = [f"{reason.user} ({reason.relation})" for reason in pick.because or []]
    people += [counted(pick.others, "others")] if pick.others else []
    items = ", ".join(reason.title or reason.id for reason in pick.because_items or [])
    return "; ".join(filter(None, [", ".join(people), items and f"you like {items}"]))


@taking(TableOptions)
def predict(
    location: StorePath,
    file: Annotated[str, typer.Argument(help="Rows of user and item; - is standard input.")],
    **reading: Any,
) -> None:
    """Predict ratings: rows of user, item and rating, in the order of the file."""
    with coterie.Coterie.open(location, create=False) as store:
        write_blocks(store.predict_rows(file, **reading))
