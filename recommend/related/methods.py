"""The methods that rank nodes by their relation to seeds: one protocol and one table of names.

This module loads no compiler, so that help can list the names.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from coterie.stream.errors import UsageError
from coterie.stream.runtime.progress import Progress, quietly

if TYPE_CHECKING:
    import numpy as np

    from coterie.stream.graph.source import GraphSource

_LIMITS: dict[str, tuple[Any, float, float]] = {
    "damping": (Real, 0.01, 0.99),
    "tolerance": (Real, 1e-12, 1),
    "walks": (Integral, 1, 10_000),
    "steps": (Integral, 1, 1000),
    "p": (Real, 0.01, 100),
    "q": (Real, 0.01, 100),
    "dimensions": (Integral, 1, 4096),
    "window": (Integral, 1, 100),
    "seed": (Integral, 0, 2**63 - 1),
}


@dataclass(frozen=True)
class Params:
    """The settings of every method. Zero for walks, steps, p or q leaves it to the method."""

    damping: float = 0.85  # the chance that a PageRank walk goes on
    tolerance: float = 1e-6  # the PageRank that may be left unspread, for each edge of a node
    walks: int = 0  # from each start
    steps: int = 0  # in each walk
    p: float = 0  # a walk goes back with weight 1/p
    q: float = 0  # and away from where it has just been with weight 1/q
    dimensions: int = 128
    window: int = 5
    seed: int = 0
    features: Any = None  # a table of node, feature and value, as anything that the reader takes
    progress: Progress = quietly

    @classmethod
    def of(cls, settings: dict[str, Any], progress: Progress = quietly) -> "Params":
        """From a user's settings, in which None stands for the default."""
        given = {name: value for name, value in settings.items() if value is not None}
        for name, value in given.items():
            if name == "features":
                continue
            if name not in _LIMITS:
                raise UsageError(f"unknown setting {name!r}; use one of {', '.join(_LIMITS)}")
            kind, low, high = _LIMITS[name]
            if not (isinstance(value, kind) and low <= value <= high):
                noun = "whole number" if kind is Integral else "number"
                raise UsageError(f"{name} is {value!r}; give a {noun} from {low} to {high}")
        return cls(**given, progress=progress)

    def with_walk_defaults(
        self, walks: int, steps: int, p: float = 1.0, q: float = 1.0
    ) -> "Params":
        """With a method's own settings for walks, where the user has not chosen."""
        return replace(
            self, walks=self.walks or walks, steps=self.steps or steps, p=self.p or p, q=self.q or q
        )


class Scores(NamedTuple):
    """Distinct nodes in any order, before exclusion. One that is left out is unrelated."""

    nodes: "np.ndarray"
    values: "np.ndarray"


# Given a graph, its distinct int32 seeds, and how many nodes the caller hopes to see scored.
Scorer = Callable[["GraphSource", "np.ndarray", int, Params], Scores]


class Method(NamedTuple):
    """A `Scorer` in a module of this package, which is imported when it is first used."""

    home: str  # module:function
    settings: tuple[str, ...]  # those of the parameters that it reads, beside the seed
    local: bool = False  # reads only what it reaches, and so is quick on a store of any size

    @property
    def takes_features(self) -> bool:
        return "features" in self.settings

    def load(self) -> Scorer:
        return resolve_name(f"coterie.recommend.{self.home}")


_WALKING = ("walks", "steps", "p", "q")
_EMBEDDING = (*_WALKING, "dimensions", "window")
METHODS = {
    "ppr": Method("related.ppr:personalized_pagerank", ("damping", "tolerance"), local=True),
    "pfpf": Method("related.pfpf:pfpf", _WALKING, local=True),
    "node2vec": Method("related.node2vec:node2vec", _EMBEDDING),
    "gnn": Method("gnn.unsupervised:gnn", (*_EMBEDDING, "features")),
}


def method_of(name: str, params: Params) -> Method:
    if name not in METHODS:
        raise UsageError(f"unknown method {name!r}; use one of {', '.join(METHODS)}")
    if params.features is not None and not METHODS[name].takes_features:
        raise UsageError(f"{name} reads no features; leave them out, or use --method gnn")
    for setting in sorted(_LIMITS.keys() - {"seed", *METHODS[name].settings}):
        if getattr(params, setting) != getattr(Params, setting):
            raise UsageError(f"{name} has no setting {setting}; leave it out, or change the method")
    return METHODS[name]
