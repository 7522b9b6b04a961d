"""Gathering the features of nodes from a table, from their text, or from both."""

from typing import Any

import numpy as np

from coterie.recommend.gnn.features import Features, read_features
from coterie.stream.errors import InputError
from coterie.stream.readers.node_values import read_values
from coterie.stream.runtime.progress import Progress


def gather_features(
    table: Any, text: Any, text_model: str, encoding: str | None, progress: Progress
) -> Features | None:
    """None if there is neither."""
    sources = [] if table is None else [table]
    if text is not None:
        sources.append(_entities(text, text_model, encoding, progress))
    return read_features(sources, encoding) if sources else None


def _entities(text: Any, model: str, encoding: str | None, progress: Progress) -> list[Any]:
    from coterie.recommend.gnn.entities import entity_features

    rows = read_values(text, "the text", encoding)
    if rows.ids is None or rows.owners is None:
        raise InputError(f"{rows.source} has no ids; give rows of node, a tab, and text")
    ids = np.array(rows.ids.names.tolist(), object)[rows.owners]
    texts = np.array([*rows.texts.tolist(), ""], object)[rows.codes]
    if not (found := list(entity_features(ids.tolist(), texts.tolist(), model, progress))):
        raise InputError(f"found no named entities in {rows.source}; put a tab after each id")
    return found
