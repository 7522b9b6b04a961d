"""`classify` labels every node of any input, from its features and a few known labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from coterie.inputs.checks import check_choice, check_count, check_one_pipe, check_seed
from coterie.inputs.graph import open_graph
from coterie.options import Reading
from coterie.recommend.gnn.batches import Batches
from coterie.recommend.gnn.features import Features, gather_features
from coterie.recommend.gnn.models import DEFAULT_MODEL, MODELS, TEXT_MODEL
from coterie.stream.errors import InputError, UsageError, warn_of
from coterie.stream.events.interner import Interner
from coterie.stream.events.strings import StringArray
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.graph.node_result import NodeResult
from coterie.stream.graph.source import GraphSource, SourceOptions
from coterie.stream.plurals import counted
from coterie.stream.readers.node_values import NodeValues, read_values
from coterie.stream.readers.read import ReadOptions
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.store.pages import join_rows
from coterie.stream.store.schema import USER_ATTRIBUTES
from coterie.tasks.related import check_text_model

_MOST_LABELS = 1000


@dataclass(frozen=True)
class Classification(NodeResult):
    """`ids[i]` has the label `labels[i]`. Nodes that have only features come last."""

    classes: StringArray
    codes: np.ndarray  # into `classes`
    confidence: np.ndarray  # the network's probability for each label; 1 for one that was given
    accuracy: float | None  # on the validation labels, which also chose the pass to keep

    @cached_property
    def labels(self) -> list[str]:
        return np.array(self.classes.tolist(), object)[self.codes].tolist()

    def rows(self, confidence: bool = False) -> Iterator[bytes]:
        ids = Picked(self.names, np.arange(self.names.size))
        yield format_rows(ids, Picked(self.classes, self.codes), *[self.confidence] * confidence)


def classify(
    source: Any,
    features: Any = None,
    labels: Any = None,
    *,
    model: str = DEFAULT_MODEL,
    text: Any = None,
    text_model: str = TEXT_MODEL,
    validation: Any = None,
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = quietly,
    **reading: Unpack[Reading],
) -> Classification:
    """Label every node that has edges or features. It needs the extra `gnn`.

    source: a store's folder, or anything that `Coterie.ingest` takes.
    features: rows of node, feature and an optional value. A store's `user-has` are the default.
    labels: the known ones, as a mapping or a file of node and label.
    text: a mapping or a file of node and text, whose named entities become features.
    validation: further labels, never trained on. The pass that predicts most of them is kept.
    """
    check_choice("model", model, list(MODELS))
    check_seed(seed)
    check_text_model(text, text_model)
    check_one_pipe(source, features, labels, text, validation)
    if labels is None:
        raise UsageError("classify learns from some known labels; give rows of node and label")
    check_count("epochs", epochs, 1)
    from coterie.recommend.gnn.training import TrainingLabels, learn_labels

    encoding = reading.get("encoding")
    given = read_values(labels, "the labels", encoding)
    held_out = None if validation is None else read_values(validation, "the validation", encoding)
    with open_graph(source, SourceOptions(ReadOptions(**reading), progress=progress)) as opened:
        found = gather_features(features, text, text_model, encoding, progress) or _stored(opened)
        nodes = _with_featured(opened.names, found)
        classes, known = _known_labels(given, nodes.names)
        checked = (
            None if held_out is None else _validation_labels(held_out, nodes.names, classes, known)
        )
        matrix = found.matrix(nodes.find_all(found.ids), len(nodes))
        batches = Batches(opened.load(), matrix, seed, progress)
        chances = learn_labels(
            batches, TrainingLabels(known, checked), MODELS[model], epochs, seed, progress
        )
    codes = np.where(known >= 0, known, chances.argmax(axis=1))
    accuracy = None if checked is None else float((codes == checked)[checked >= 0].mean())
    confidence = np.where(known >= 0, 1, chances.max(axis=1))
    return Classification(nodes.names, classes, codes, confidence, accuracy)


def _stored(opened: GraphSource) -> Features:
    parts = [] if opened.view is None else list(opened.view.table(USER_ATTRIBUTES).scan())
    if not parts:
        raise UsageError("the nodes have no features; give --features or --text")
    rows = join_rows(parts)
    owners = np.searchsorted(opened.users, rows.owners()).astype(np.int32)
    return Features(opened.names, owners, rows.columns, rows.values[:, 0])


def _with_featured(names: StringArray, features: Features) -> Interner:
    nodes = Interner()
    nodes.extend(names)
    lone = np.flatnonzero(nodes.find_all(features.ids) < 0)
    if names.size and len(lone) == features.ids.size:
        raise InputError(
            f"no node of the graph has features: it has ids such as {names.at(0)!r}, and they "
            f"such as {features.ids.at(0)!r}; spell the ids alike"
        )
    nodes.extend(features.ids.take(lone))
    return nodes


def _codes(labels: NodeValues, nodes: StringArray) -> np.ndarray:
    codes = labels.codes_of(nodes)
    if not (codes >= 0).any():
        raise InputError(f"{labels.source} labels no node; check that its ids match the graph's")
    if count := len(labels.unmatched(nodes)):
        rows = counted(count, "rows")
        warn_of([f"{labels.source}: ignored {rows} for nodes with no edges or features"])
    return codes


def _known_labels(labels: NodeValues, nodes: StringArray) -> tuple[StringArray, np.ndarray]:
    codes = _codes(labels, nodes)
    used = np.unique(codes[codes >= 0])
    if not 2 <= len(used) <= _MOST_LABELS:
        raise InputError(
            f"{labels.source} has {counted(len(used), 'distinct labels')}; "
            f"give from 2 to {_MOST_LABELS:,}"
        )
    return labels.texts.take(used), np.where(codes >= 0, np.searchsorted(used, codes), -1)


def _validation_labels(
    labels: NodeValues, nodes: StringArray, classes: StringArray, known: np.ndarray
) -> np.ndarray:
    """A label that was never trained on gets a number that no prediction has."""
    codes, trained = _codes(labels, nodes), Interner()
    if len(both := np.flatnonzero((codes >= 0) & (known >= 0))):
        raise InputError(
            f"{labels.source} has {nodes.at(both[0])!r}, which is among the known labels too; "
            "keep the two sets apart"
        )
    trained.extend(classes)
    numbers = trained.find_all(labels.texts)
    return np.append(np.where(numbers < 0, classes.size, numbers), -1)[codes]
