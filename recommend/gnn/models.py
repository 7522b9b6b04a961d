"""The networks that `classify` offers, put together from PyTorch Geometric's.

The builders are handed that library, so that help can list the names without loading it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

WIDTH = 64
TEXT_MODEL = "dslim/bert-base-NER"


class Architecture(NamedTuple):
    """`build(torch_geometric.nn, inputs, outputs)` maps sparse features, edges and weights."""

    build: Callable[[Any, int, int], Any]
    dropout: float = 0.5  # of the features


def _gcn(layers: Any, inputs: int, outputs: int) -> Any:
    return layers.GCN(inputs, WIDTH, 2, outputs, dropout=0.5)


def _sage(layers: Any, inputs: int, outputs: int) -> Any:
    # This one averages before it projects, which would make the features dense.
    first, rest = layers.Linear(inputs, WIDTH), layers.GraphSAGE(WIDTH, WIDTH, 2, outputs, 0.5)
    return layers.Sequential("x, edges, weights", [(first, "x -> x"), (rest, "x, edges -> x")])


def _gat(layers: Any, inputs: int, outputs: int) -> Any:
    return layers.GAT(inputs, WIDTH, 2, outputs, dropout=0.6, act="elu", heads=8)


def _appnp(layers: Any, inputs: int, outputs: int) -> Any:
    guess = layers.MLP([inputs, WIDTH, outputs], dropout=0.5, norm=None)
    steps = [(guess, "x -> x"), (layers.APPNP(K=10, alpha=0.1), "x, edges, weights -> x")]
    return layers.Sequential("x, edges, weights", steps)


def _jumping(layers: Any, inputs: int, outputs: int) -> Any:
    return layers.GCN(inputs, WIDTH, 3, outputs, dropout=0.5, jk="cat")


MODELS = {
    "gcn": Architecture(_gcn),
    "sage": Architecture(_sage),
    "gat": Architecture(_gat, dropout=0.6),
    "appnp": Architecture(_appnp),
    "jk": Architecture(_jumping),
}
DEFAULT_MODEL = "gcn"
