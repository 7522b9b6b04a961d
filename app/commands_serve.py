"""The command that runs the daemon."""

import sys
from typing import Annotated

import typer

import coterie
from coterie.options import Columns, KindOption, StorePath
from coterie.stream.errors import UsageError


def serve(
    store: StorePath,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8470,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs COTERIE_API_KEY.")
    ] = "127.0.0.1",
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Store what is piped in, and serve on when it ends.")
    ] = False,
    kind: KindOption = None,
    columns: Columns = None,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that answer queries.")] = 1,
    refresh: Annotated[bool, typer.Option(help="Refresh in the background.")] = True,
) -> None:
    """Take events and answer queries over HTTP. Prints its URL, and creates the store if needed."""
    from coterie.daemon import server
    from coterie.stream.reader import ReadOptions

    if not stdin and (kind or columns):
        raise UsageError("--kind and --columns describe standard input; add --stdin")
    options = ReadOptions(kind=kind, columns=columns)
    sources = [server.lines_from(sys.stdin.buffer, options)] if stdin else []
    address = server.Address(host, port)
    with address.listen() as listener, coterie.Coterie.open(store) as town:
        server.serve(town, listener, address.key, sources, workers=workers, refresh=refresh)
