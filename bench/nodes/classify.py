"""The accuracy of each network on a labelled graph with a given split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from coterie.inputs.checks import check_choice
from coterie.output.html import Table
from coterie.recommend.gnn.models import MODELS
from coterie.stream.errors import InputError
from coterie.stream.readers.node_values import read_values
from coterie.tasks.classify import classify

_FILES = "edges", "features", "labels", "split"
_SETS = "train", "val", "test"


@dataclass(frozen=True)
class Accuracy:
    """Means over the seeds."""

    model: str
    validation: float
    test: float
    test_deviation: float
    seconds: float


def measure_models(
    folder: Path, models: Sequence[str], seeds: int, note: Callable[[str], None]
) -> Iterator[Accuracy]:
    """`classify` is never handed the test labels."""
    for model in models:
        check_choice("model", model, list(MODELS))
    files = {path.name.partition(".")[0]: path for path in sorted(folder.glob("*"))}
    if missing := [name for name in _FILES if name not in files]:
        raise InputError(f"{folder} has no {missing[0]} file; it needs {', '.join(_FILES)}")
    train, validation, test = _split_labels(files["labels"], files["split"])
    for model in models:
        runs = []
        for seed in range(seeds):
            note(f"{model}, seed {seed}")
            started = perf_counter()
            result = classify(
                files["edges"],
                files["features"],
                train,
                model=model,
                validation=validation,
                seed=seed,
            )
            right = test.items() & zip(result.ids, result.labels, strict=True)
            runs.append((result.accuracy, len(right) / len(test), perf_counter() - started))
        checked, tested, seconds = np.array(runs).T
        yield Accuracy(model, checked.mean(), tested.mean(), tested.std(), seconds.mean())


def accuracy_table(results: Sequence[Accuracy]) -> Table:
    numeric = ["Validation", "Test", "Its deviation", "Seconds"]
    rows = [
        [
            x.model,
            *(f"{y:.1%}" for y in (x.validation, x.test, x.test_deviation)),
            f"{x.seconds:.1f}",
        ]
        for x in results
    ]
    return Table("Labels predicted right", ["Model", *numeric], rows, numeric)


def _split_labels(labels: Path, split: Path) -> list[dict[str, str]]:
    truth, roles = _mapping(labels), _mapping(split)
    sets = [{x: label for x, label in truth.items() if roles.get(x) == name} for name in _SETS]
    if not all(sets):
        raise InputError(f"{split} needs labelled nodes in each of {', '.join(_SETS)}")
    return sets


def _mapping(path: Path) -> dict[str, str]:
    values = read_values(path, str(path))
    if values.ids is None or values.owners is None:
        raise InputError(f"{path} has one value a row; give rows of id and value")
    ids, texts = values.ids.names.tolist(), values.texts.tolist()
    return {ids[x]: texts[y] for x, y in zip(values.owners, values.codes, strict=True) if y >= 0}
