"""The demo: a generated town, shown in the terminal or streamed into a daemon's dashboard."""

import contextlib
import io
import tempfile
import time
from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from coterie.api.store import Coterie
from coterie.recommend.ranking.results import Pick
from coterie.stream.errors import StoreError
from coterie.stream.generators.town import Town

_CLUSTER_SIZE = 64
_PARTITIONS_SHOWN, _PEOPLE_SHOWN, _PICKS_SHOWN, _REASONS_SHOWN = 8, 2, 3, 2
_NEWCOMER = "nell.newcomer"
_MADE_UP = "This town is generated: its people, places and tastes are made up."
_SERVED_PEOPLE, _SERVED_CLUSTER_SIZE = 1000, 128
_LINES_A_TICK, _TICK_SECONDS = 40, 0.2


def run_demo(console: Console, seed: int = 0) -> None:
    town = Town(seed=seed)
    console.print(_MADE_UP)
    with _temporary_store(_CLUSTER_SIZE) as store:
        store.ingest(io.BytesIO(b"".join(town.lines())))
        _show_partitions(console, store)
        for number in range(_PEOPLE_SHOWN):
            _show_picks(console, store, town.person(number))
        store.add("friend", _NEWCOMER, town.person(0))
        _show_picks(console, store, _NEWCOMER, f", who has only just befriended {town.person(0)}")
    _show_next_steps(console, town.person(0))


def serve_demo(console: Console, port: int | None = None, seed: int = 0) -> None:
    """Stream a town into a daemon, and serve on until interrupted. Nothing is kept."""
    from coterie.daemon.server import Address, lines_from, serve

    address = Address() if port is None else Address(port=port)
    with address.listen() as listener, _temporary_store(_SERVED_CLUSTER_SIZE) as store:
        console.print(_MADE_UP)
        console.print("Open this address in a browser to watch them move in. Ctrl-C stops.")
        blocks = _paced(moving_in(Town(_SERVED_PEOPLE, seed=seed)))
        with contextlib.suppress(StoreError):  # of events that were not stored when it stopped
            serve(store, listener, address.key, [lines_from(blocks)])


def moving_in(town: Town) -> list[bytes]:
    """The town's lines as if people arrived one by one, and each venue with its first guest."""
    lines = b"".join(town.lines()).splitlines(keepends=True)
    events = [line.split()[:3] for line in lines]
    people = [event[1] for event in events if event[0] == b"user"]
    arrivals = {person: turn for turn, person in enumerate(people)}
    for kind, person, venue in (event for event in events if event[0] != b"user"):
        if kind in (b"rate", b"visit"):
            arrivals[venue] = min(arrivals.get(venue, len(people)), arrivals[person])
    turns = [max(arrivals.get(name, 0) for name in event[1:]) for event in events]
    return [lines[index] for index in sorted(range(len(lines)), key=turns.__getitem__)]


def _paced(lines: list[bytes]) -> Iterator[bytes]:
    for start in range(0, len(lines), _LINES_A_TICK):
        yield b"".join(lines[start : start + _LINES_A_TICK])
        time.sleep(_TICK_SECONDS)


@contextlib.contextmanager
def _temporary_store(cluster_size: int) -> Iterator[Coterie]:
    with (
        tempfile.TemporaryDirectory(prefix="coterie-demo-") as folder,
        Coterie.open(folder, max_cluster_size=cluster_size) as store,
    ):
        yield store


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
    items = (f"liking {x.title or x.id}" for x in (pick.because_items or [])[:1])
    return ", ".join(people) or ", ".join(items) or f"({pick.source})"


def _show_next_steps(console: Console, user: str) -> None:
    commands = [
        "coterie demo --serve",
        "coterie-bench generate town | coterie ingest town -",
        f"coterie recommend town {user} --explain",
        "coterie stats town",
        "coterie ingest my-store my-friends.csv --kind friend",
    ]
    _heading(console, "Try next")
    for command in commands:
        console.print(Text(f"  {command}"), soft_wrap=True)


def _table(*columns: Column | str) -> Table:
    return Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 2))


def _heading(console: Console, text: str) -> None:
    console.print(Text(f"\n{text}", style="bold"))
