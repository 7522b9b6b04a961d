"""The commands that ask a store for picks."""

from typing import TYPE_CHECKING, Annotated

import typer

import coterie
from coterie.console import showing_progress, tell, write_blocks, write_json, write_table
from coterie.options import AsJson, Count, StorePath
from coterie.stream.errors import UsageError

if TYPE_CHECKING:
    from coterie.recommend.answers import Pick, Ranking


def recommend(
    store: StorePath,
    user: Annotated[str | None, typer.Argument(help="Whom the picks are for.")] = None,
    n: Count = 10,
    everyone: Annotated[
        bool, typer.Option("--all", help="Rows of user, item and score for every user.")
    ] = False,
    users: Annotated[
        str | None, typer.Option(metavar="FILE", help="The same rows for the users in a file.")
    ] = None,
    partition: Annotated[int | None, typer.Option(help="What this partition likes.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to use.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say who is behind each pick.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Pick items for a user, for many users, or for a partition."""
    if sum([user is not None, everyone, users is not None, partition is not None]) != 1:
        raise UsageError("give exactly one of USER, --all, --users FILE and --partition P")
    if user is None and (explain or (as_json and partition is None)):
        raise UsageError("--explain needs a USER, and --json a USER or --partition")
    with coterie.Coterie.open(store, create=False) as town:
        if user is not None:
            _write_ranking(town.recommend(user, n, model=model, explain=explain), as_json)
        elif partition is not None:
            _write_ranking(town.favorites(partition, n), as_json)
        else:
            names = None if users is None else _read_users(users)
            with showing_progress() as progress:
                write_blocks(town.recommend_all(n, users=names, model=model, progress=progress))


def _read_users(file: str) -> list[str]:
    from coterie.stream.errors import InputError
    from coterie.stream.ids import Vocabulary
    from coterie.stream.reader import ReadOptions, read_batches

    vocabulary = Vocabulary()
    for batch in read_batches(file, vocabulary, ReadOptions(kind="user")):
        if batch.rejected:
            raise InputError(str(batch.rejected[0]))
    return vocabulary.users.names.tolist()


def _write_ranking(ranking: "Ranking", as_json: bool) -> None:
    if ranking.partition is None:
        tell(f"{ranking.user} is not in the store, so these are the popular items")
    if as_json:
        write_json(ranking.to_json())
        return
    explained = any(pick.because is not None for pick in ranking)
    header = ["item", "score", "title", "source", *(["because"] if explained else [])]
    rows = [[x.id, x.score, x.title, x.source, _reasons(x)][: len(header)] for x in ranking]
    write_table(header, rows)


def _reasons(pick: "Pick") -> str:
    return ", ".join(f"{reason.user} ({reason.relation})" for reason in pick.because or [])
