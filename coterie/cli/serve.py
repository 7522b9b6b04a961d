"""The command that runs the daemon."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import coterie
from coterie.cli.options import StorePath
from coterie.cli.query_options import taking
from coterie.options import Reading
from coterie.stream.errors import UsageError
from coterie.stream.runtime.optional import importing_extra

if TYPE_CHECKING:
    from coterie.daemon.server import Source


def _kafka_source(brokers: str | None, topic: str | None, properties: Path | None) -> "Source":
    if not (brokers and topic):
        raise UsageError("reading from Kafka needs both --kafka BROKERS and --topic TOPIC")
    with importing_extra("kafka"):
        from coterie.daemon.kafka_source import KafkaSource
    return KafkaSource(brokers, topic, properties)


@taking(Reading)
def serve(
    location: StorePath,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8470,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs COTERIE_API_KEY.")
    ] = "127.0.0.1",
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Store what is piped in, and serve on when it ends.")
    ] = False,
    kafka: Annotated[
        str | None, typer.Option(metavar="BROKERS", help="Store the events of a Kafka topic.")
    ] = None,
    topic: Annotated[str | None, typer.Option(help="That topic.")] = None,
    kafka_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="librdkafka's name=value lines, as for TLS.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that answer queries.")] = 1,
    refresh: Annotated[bool, typer.Option(help="Refresh in the background.")] = True,
    **reading: Any,
) -> None:
    """Take events and answer queries over HTTP. Prints its URL, and creates the store if needed."""
    from coterie.daemon import server
    from coterie.stream.readers.read import ReadOptions

    if not stdin and reading:
        raise UsageError("--kind and the other options of reading describe a pipe; add --stdin")
    options = ReadOptions(**reading, dated=True)
    if stdin and sys.stdin is None:
        raise UsageError("standard input is closed; pipe something in, or leave out --stdin")
    sources = [server.lines_from(sys.stdin.buffer, options)] if stdin else []
    address = server.Address(host, port)
    if kafka or topic or kafka_config:
        sources.append(_kafka_source(kafka, topic, kafka_config))
    with address.listen() as listener, coterie.Coterie.open(location) as store:
        server.serve(store, listener, address.key, sources, workers=workers, refresh=refresh)
