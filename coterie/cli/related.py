"""The commands that find related nodes, and that write node vectors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import coterie
from coterie.cli import options
from coterie.cli.forwarding import call, parameters
from coterie.cli.query_options import taking
from coterie.inputs.checks import check_one_pipe, is_url
from coterie.options import WalkOptions
from coterie.output.console import tell, write_json, write_table
from coterie.output.files import STANDARD_OUTPUT, check_distinct, check_writable, write_whole
from coterie.recommend.gnn.models import TEXT_MODEL
from coterie.recommend.related.methods import METHODS
from coterie.stream.errors import UsageError
from coterie.stream.plurals import counted

if TYPE_CHECKING:
    from coterie.recommend.related.metrics import Measures


@taking(WalkOptions)
def related(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT", help="A file of edges, - for standard input, a store or a URL."
        ),
    ],
    seeds: Annotated[
        list[str],
        typer.Option(metavar="A,B", help='Ids to start from. Write "x,y" for an id with a comma.'),
    ],
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "ppr",
    n: options.Count = 50,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows of id and label, to measure against.")
    ] = None,
    features: Annotated[
        str | None, typer.Option(metavar="FILE", help="For gnn, rows of id, feature and value.")
    ] = None,
    text: options.Text = None,
    text_model: options.TextModel = TEXT_MODEL,
    damping: Annotated[
        float | None, typer.Option(help="For ppr, the chance of going on; 0.85 by default.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="For ppr, the error for each edge; 1e-6 by default.")
    ] = None,
    as_json: options.AsJson = False,
    **_: Any,
) -> None:
    """Find the nodes that belong with a few seeds."""
    ids = options.split_ids(seeds)
    settings = parameters(context, "source", "seeds", "n")
    if not text and text_model == TEXT_MODEL:
        del settings["text"], settings["text_model"]
    check_one_pipe(source, labels, features, text)
    if is_url(source):
        from coterie.daemon.client import RemoteStore

        if "encoding" in settings:
            raise UsageError("a daemon reads no text for this query; leave out --encoding")
        with RemoteStore(source) as daemon:
            found = daemon.related(ids, n, **settings)
    else:
        found = call(coterie.related, settings, source=source, seeds=ids, n=n)
    if not found:
        tell("nothing else can be reached from these seeds")
    if as_json:
        write_json(found.to_json())
        return
    write_table(["id", "score"], ([node.id, node.score] for node in found))
    if found.measures:
        _tell_measures(found.measures)


@taking(WalkOptions)
def embed(
    context: typer.Context,
    source: options.Input,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = STANDARD_OUTPUT,
    **_: Any,
) -> None:
    """Write a node2vec vector for each node, as word2vec text."""
    check_distinct([output], [source])
    check_writable(output)
    embedding = call(coterie.embed, parameters(context, "output"))
    write_whole({output: embedding.word2vec()})
    if embedding.escapes_ids:
        tell("some ids have spaces, so in all ids a space is written as %20 and a % as %25")


def _tell_measures(measures: "Measures") -> None:
    count = len(measures.precision)
    ranks = sorted(rank for rank in {1, 5, 10, 20, 30, 40, count} if 0 < rank <= count)
    listed = ", ".join(f"{measures.precision[rank - 1]:.2f} at {rank}" for rank in ranks)
    separation = "undefined" if measures.separation is None else f"{measures.separation:.3f}"
    tell(f"precision: {listed or 'undefined'}")
    tell(f"separation: {separation}, with {counted(measures.relevant, 'relevant nodes')}")
