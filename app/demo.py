"""The demo: generate a small town, ingest it, and show its partitions and a few people's picks."""

import io
import shlex
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from coterie.api import Coterie
from coterie.recommend.answers import Pick
from coterie.stream.errors import UsageError
from coterie.stream.town import Town

_CLUSTER_SIZE = 64
_PARTITIONS_SHOWN, _PEOPLE_SHOWN, _PICKS_SHOWN, _REASONS_SHOWN = 8, 2, 3, 2
_NEWCOMER = "nell.newcomer"


def run_demo(console: Console, folder: Path | None = None, seed: int = 0) -> None:
    """Show the demo. The store is kept if `folder`, which must be new or empty, is given."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use; give the demo's made-up town a new folder")
    town = Town(seed=seed)
    console.print("This town is generated: its people, places and tastes are made up.")
    with (
        tempfile.TemporaryDirectory(prefix="coterie-demo-") as scratch,
        Coterie.open(folder or Path(scratch, "town"), max_cluster_size=_CLUSTER_SIZE) as store,
    ):
        store.ingest(io.BytesIO(b"".join(town.lines())))
        _show_partitions(console, store)
        for number in range(_PEOPLE_SHOWN):
            _show_picks(console, store, town.person(number))
        store.add("friend", _NEWCOMER, town.person(0))
        _show_picks(console, store, _NEWCOMER, f", who has only just befriended {town.person(0)}")
    _show_next_steps(console, folder, town.person(0))


def _show_partitions(console: Console, store: Coterie) -> None:
    stats = store.stats()
    console.print(
        f"Streamed in {stats.users:,} people, {stats.items:,} places, {stats.links:,} links "
        f"and {stats.ratings:,} ratings and visits.",
        highlight=False,
    )
    largest = sorted(store.partitions().items(), key=lambda entry: -entry[1])[:_PARTITIONS_SHOWN]
    table = _table(Column("Partition", justify="right"), Column("People", justify="right"), "Likes")
    for partition, size in largest:
        likes = ", ".join(pick.title or pick.id for pick in store.favorites(partition, n=2))
        table.add_row(str(partition), str(size), Text(likes))
    which = f"{len(largest)} largest of " if len(largest) < stats.partitions else ""
    _heading(console, f"The {which}{stats.partitions} partitions")
    console.print(table)


def _show_picks(console: Console, store: Coterie, user: str, remark: str = "") -> None:
    picks = store.recommend(user, n=_PICKS_SHOWN, explain=True)
    table = _table(Column("Place", min_width=27), "Because of")
    for pick in picks:
        table.add_row(Text(pick.title or pick.id), Text(_reasons(pick)))
    _heading(console, f"Picks for {user} (partition {picks.partition}){remark}")
    console.print(table)


def _reasons(pick: Pick) -> str:
    reasons = (pick.because or [])[:_REASONS_SHOWN]
    people = (f"{reason.user} ({reason.relation})" for reason in reasons)
    return ", ".join(people) or f"({pick.source})"


def _show_next_steps(console: Console, folder: Path | None, user: str) -> None:
    store = shlex.quote(str(folder or "town"))
    commands = [] if folder else [f"coterie-bench generate town | coterie ingest {store} -"]
    commands += [
        f"coterie recommend {store} {user} --explain",
        f"coterie stats {store}",
        "coterie ingest my-store my-friends.csv --kind friend",
    ]
    _heading(console, "Try next")
    for command in commands:
        console.print(Text(f"  {command}"), soft_wrap=True)


def _table(*columns: Column | str) -> Table:
    return Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 2))


def _heading(console: Console, text: str) -> None:
    console.print(Text(f"\n{text}", style="bold"))
