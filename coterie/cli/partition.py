"""The commands that cut a graph into k parts, and that score anyone's parts."""

import time
from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import coterie
from coterie.cli import options
from coterie.cli.forwarding import call, parameters
from coterie.cli.query_options import taking
from coterie.inputs.checks import is_store
from coterie.options import Reading
from coterie.output.console import showing_notes, tell, write_blocks, write_figures, write_json
from coterie.output.files import STANDARD_OUTPUT, check_distinct, check_writable, write_whole
from coterie.partition.methods import METHODS, PRESETS
from coterie.stream.errors import UsageError
from coterie.stream.plurals import counted

if TYPE_CHECKING:
    from coterie.tasks.partition_result import Partitioning

_NODE_TYPE = "_N"

Balance = Annotated[str, typer.Option(help="What parts share evenly: nodes or edges.")]
Targets = Annotated[
    str | None, typer.Option(metavar="SHARES", help="Unequal shares, one a part, as in 2,1,1.")
]
NodeWeights = Annotated[
    str | None, typer.Option(metavar="FILE", help="Rows of id and weight, to balance by.")
]


class Format(StrEnum):
    ROWS = "rows"
    METIS = "metis"
    DGL = "dgl"


@taking(Reading)
def partition(
    context: typer.Context,
    source: options.Input,
    k: Annotated[int, typer.Option("-k", help="The number of parts.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="For dgl, a folder.")
    ] = STANDARD_OUTPUT,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "multilevel",
    preset: Annotated[str, typer.Option(help=f"One of {', '.join(PRESETS)}.")] = "default",
    seed: Annotated[int, typer.Option(help="The same seed gives the same parts.")] = 0,
    imbalance: Annotated[float, typer.Option(help="How far a part may exceed its share.")] = 0.03,
    balance: Balance = "nodes",
    targets: Targets = None,
    node_weights: NodeWeights = None,
    memory: options.Memory = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="PARTS", help="Update this result, with few moves."),
    ] = None,
    moves: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --from, write rows of id, old and new part here."),
    ] = None,
    output_format: Annotated[
        Format, typer.Option(help="Rows of id and part, or parts alone in the order of the ids.")
    ] = Format.ROWS,
    node_type: Annotated[
        str, typer.Option(help="For dgl, the name of the nodes' type.")
    ] = _NODE_TYPE,
    dask: options.Dask = None,
    as_json: options.AsJson = False,
    **_: Any,
) -> None:
    """Cut a graph into exactly k balanced parts, with few edges between them."""
    started = time.perf_counter()
    if moves is not None and start is None:
        raise UsageError("--moves lists what changed since an earlier result; name it with --from")
    if moves == STANDARD_OUTPUT and as_json:
        raise UsageError("--json takes standard output; give --moves a file")
    check_distinct([output, moves], [source, node_weights])
    if moves is not None:
        check_writable(moves)
    if as_json and output == STANDARD_OUTPUT and output_format == Format.METIS:
        raise UsageError("--json takes standard output; give the METIS lines a file with -o")
    _check_output(output, output_format, node_type)
    # These parts come without a pass over a store's edges, and scoring would add one.
    instant = method == "cst" and is_store(source)
    arguments = parameters(context, "output", "moves", "output_format", "node_type", "dask")
    arguments |= {"score": as_json or not instant, "dense_ids": output_format != Format.ROWS}
    result = call(coterie.partition_graph, arguments, targets=_shares(targets), client=dask)
    in_json = as_json and output == STANDARD_OUTPUT
    with showing_notes():
        _write(result, None if in_json else output, output_format, node_type, moves)
    seconds = time.perf_counter() - started
    _tell_summary(result, k, seconds)
    if as_json:
        from coterie.tasks.partition_files import json_with_assignment

        figures = _figures(result, method=method, seconds=round(seconds, 3))
        if in_json:
            write_blocks(json_with_assignment(figures, result))
        else:
            write_json(figures)


@taking(Reading)
def score(
    context: typer.Context,
    source: options.Input,
    parts: Annotated[
        str, typer.Argument(metavar="PARTS", help="Rows of id and part, or a METIS .part file.")
    ],
    k: Annotated[
        int | None, typer.Option("-k", help="The number of parts, if some may be empty.")
    ] = None,
    balance: Balance = "nodes",
    targets: Targets = None,
    node_weights: NodeWeights = None,
    memory: options.Memory = None,
    as_json: options.AsJson = False,
    **_: Any,
) -> None:
    """Measure the cut, balance, communication volume and modularity of anyone's parts."""
    measured = call(coterie.score_partition, parameters(context), targets=_shares(targets))
    write_figures(asdict(measured), as_json)


def _shares(targets: str | None) -> list[float] | None:
    return None if targets is None else options.split_numbers(targets, float, "--targets")


def _check_output(output: Path, output_format: Format, node_type: str) -> None:
    if output_format != Format.DGL:
        if node_type != _NODE_TYPE:
            raise UsageError("only DGL has types of nodes; add --output-format dgl")
        check_writable(output)
    elif output == STANDARD_OUTPUT or output.is_file():
        raise UsageError("DGL's format is a folder of two files; name a folder with -o")
    elif "/" in node_type or not node_type:
        raise UsageError(f"the node type {node_type!r} cannot name a file; give another")
    else:
        check_writable(output / f"{node_type}.txt" if output.is_dir() else output)


def _write(
    result: "Partitioning", output: Path | None, form: Format, node_type: str, moves: Path | None
) -> None:
    from coterie.tasks.partition_files import dgl_files, metis_lines, move_rows, part_rows

    files: dict[Path, Iterable[bytes]] = {moves: move_rows(result)} if moves else {}
    if output and form == Format.DGL:
        output.mkdir(exist_ok=True)
        files |= dgl_files(result, output, node_type)
    elif output:
        files[output] = part_rows(result) if form == Format.ROWS else metis_lines(result)
    write_whole(files)


def _tell_summary(result: "Partitioning", k: int, seconds: float) -> None:
    summary = f"{counted(len(result.parts), 'nodes')} in {counted(k, 'parts')}"
    if measured := result.score:
        summary += (
            f": {measured.cut_edges:,} of {counted(measured.edges, 'edges')} cut "
            f"({measured.cut:.2%} by weight), balance {measured.balance:.3f}"
        )
    tell(f"{summary}, {seconds:.1f} s")
    if result.earlier is not None:
        old, moved = int((result.earlier >= 0).sum()), len(result.moved)
        new = len(result.parts) - old
        tell(f"{moved:,} of {counted(old, 'old nodes')} moved ({moved / old:.2%}); {new:,} new")


def _figures(result: "Partitioning", **more: Any) -> dict[str, Any]:
    figures = (asdict(result.score) if result.score else {}) | more
    if result.earlier is not None:
        figures["moved"] = len(result.moved)
    if result.usage is not None:
        figures["dask"] = asdict(result.usage)
    return figures
