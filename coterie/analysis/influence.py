"""`influence` chooses the seeds from which word spreads furthest, or measures given ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from coterie.analysis import diffusion
from coterie.analysis.methods import MODELS
from coterie.analysis.source import open_for_analysis, reserve
from coterie.inputs.checks import check_count, check_method, check_seed
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.events.strings import pack_strings
from coterie.stream.graph.source import GraphSource
from coterie.stream.plurals import counted


@dataclass(frozen=True)
class Influence:
    method: str
    probabilities: str  # "weights", "shares" or "uniform"
    seeds: list[str]  # best first, if they were chosen
    spread: float  # the mean number reached, seeds included, in fresh simulations
    standard_error: float
    runs: int


def influence(
    source: Any,
    method: str = "cascade",
    *,
    k: int | None = None,
    seeds: Iterable[str | int] | None = None,
    probability: float | str | None = None,
    runs: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Influence:
    """Choose `k` seeds (10 by default) that spread far, or measure the spread of given `seeds`.

    Influence passes between friends, and from the trusted to those who trust them.
    The other options are those of `open_for_analysis`.

    probability: of every edge, or "weights" if each edge's weight is its probability. By default
        that is its share of the weight into the node.

    >>> influence([("a", "hub"), ("b", "hub")], kind="trust", k=1).seeds
    ['hub']
    """
    check_method(method, MODELS)
    check_count("k", k, 1)
    check_count("runs", runs, 2, 10**7)
    if k is not None and seeds is not None:
        raise UsageError("-k chooses seeds and --seeds gives them; use only one")
    uniform = isinstance(probability, Real) and 0 <= float(probability) <= 1
    if not uniform and probability not in (None, "weights"):
        raise UsageError(
            f"the probability is {probability!r}; give a number from 0 to 1, or the word weights"
        )
    check_seed(seed)
    with open_for_analysis(source, **options) as opened:
        names, progress = opened.names, opened.options.progress
        if k is not None and k > names.size:
            raise InputError(
                f"cannot choose {k:,} seeds among {counted(names.size, 'nodes')}; lower k"
            )
        graphs, scale = (opened.followers, opened.followees), opened.scale
        lightest, heaviest = (x / scale for x in diffusion.weight_range(opened.followers))
        if probability == "weights" and heaviest > 1:
            raise InputError(
                f"an edge weighs {heaviest:g}, which is no probability; "
                "scale the weights to at most 1, or leave the probability out"
            )
        if probability is None and lightest < 1 and heaviest <= 1:
            warn_of(["no weight is over 1; if they are probabilities, set probability to weights"])
        model, rule = diffusion.model_of(*graphs, scale, method == "threshold", probability)
        if seeds is None:
            size = diffusion.SAMPLE_BYTES * diffusion.MOST_MEMBERS
            reserve(opened, "Choosing seeds", size, "--seeds measures your own with no samples")
            nodes = diffusion.choose_seeds(model, k or min(10, names.size), seed, progress)
        else:
            nodes = _find_seeds(opened, [seeds] if isinstance(seeds, str) else seeds)
        spread, error = diffusion.simulate(model, nodes, runs, seed, progress)
        return Influence(method, rule, list(map(names.at, nodes)), spread, error, runs)


def _find_seeds(source: GraphSource, seeds: Iterable[str | int]) -> np.ndarray:
    if not (ids := list(dict.fromkeys(map(str, seeds)))):
        raise UsageError("there are no seeds; name at least one, or choose some with -k")
    nodes = source.find_all(pack_strings(ids))
    if nodes.min() < 0:
        raise InputError(f"the seed {ids[nodes.argmin()]!r} is not in the graph; check its id")
    return nodes
