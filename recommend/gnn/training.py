"""Running a network on batches, and training one to predict labels."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coterie.recommend.gnn.batches import Batch, Batches
from coterie.recommend.gnn.models import Architecture
from coterie.stream.runtime.optional import importing_extra
from coterie.stream.runtime.progress import Progress

with importing_extra("gnn"):
    import torch
    from torch.nn import functional
    from torch_geometric import nn as layers

_STEPS = 200
_RATE = 0.01
_MOST_DECAY, _PRIOR = 5e-4, 0.07  # weight decay is a prior, and so counts for less with more labels
_LEAST_FOR_DROPOUT = 8  # features of a node, on average: of fewer, none can be spared


class TrainingLabels(NamedTuple):
    """Each node's label from 0, or -1."""

    known: np.ndarray
    checked: np.ndarray | None  # never trained on: they choose the pass to keep


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """On one thread, since PyTorch's sums depend on their number. Its state is put back after."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def forward(network: Any, batch: Batch, dropout: float = 0.0) -> Any:
    """A row for each node of the batch, and then of its halo."""
    # Unseen edges join a node's loop, or the layers would overweigh the halo for its low degree.
    loops = sparse.diags_array((batch.unseen + 1) * (batch.unseen > 0), dtype=np.float32)
    features, edges = batch.features.tocoo(), (batch.adjacency + loops).tocoo()
    values = functional.dropout(torch.from_numpy(features.data), dropout)
    inputs = torch.sparse_coo_tensor(
        _places(features), values, features.shape, is_coalesced=True, check_invariants=False
    )
    return network(inputs, _places(edges), torch.from_numpy(edges.data))


def outputs_of(network: Any, batches: Batches, width: int) -> np.ndarray:
    outputs = np.empty((batches.features.shape[0], width), np.float32)
    network.eval()
    with torch.no_grad():
        for batch in batches.one_pass():
            outputs[batch.nodes] = forward(network, batch)[: len(batch.nodes)].numpy()
    network.train()
    return outputs


def dropout_for(batches: Batches, wanted: float) -> float:
    lengths = np.diff(batches.features.indptr)
    return wanted if lengths[lengths > 0].mean() >= _LEAST_FOR_DROPOUT else 0.0


def optimizer_step(optimizer: Any, loss: Any) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def learn_labels(
    batches: Batches,
    training: TrainingLabels,
    architecture: Architecture,
    epochs: int | None,
    seed: int,
    progress: Progress,
) -> np.ndarray:
    """The probability of each label for each node."""
    classes, passes = int(training.known.max()) + 1, epochs or batches.passes(_STEPS)
    dropout, best, kept = dropout_for(batches, architecture.dropout), -1.0, None
    decay = min(_MOST_DECAY, _PRIOR / np.count_nonzero(training.known >= 0))
    with seeded(seed):
        network = architecture.build(layers, batches.features.shape[1], classes)
        optimizer = torch.optim.Adam(network.parameters(), _RATE, weight_decay=decay)
        for done in range(passes):
            progress("Training, passes", done, passes)
            for batch in batches.one_pass():
                labels = torch.from_numpy(training.known[batch.nodes]).long()
                if (labels >= 0).any():
                    outputs = forward(network, batch, dropout)[: len(labels)]
                    optimizer_step(
                        optimizer, functional.cross_entropy(outputs, labels, ignore_index=-1)
                    )
            if training.checked is not None:
                outputs = outputs_of(network, batches, classes)
                if (right := (outputs.argmax(axis=1) == training.checked).sum()) >= best:
                    best, kept = right, outputs
        kept = outputs_of(network, batches, classes) if kept is None else kept
        return torch.from_numpy(kept).softmax(dim=1).numpy()


def _places(matrix: Any) -> Any:
    return torch.from_numpy(np.array(matrix.coords, np.int64))
