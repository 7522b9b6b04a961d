"""Related nodes and node vectors, for any input that can be opened as a graph."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from coterie.inputs.graph import open_graph
from coterie.inputs.labels import read_labels
from coterie.options import Reading, options_of
from coterie.recommend.gnn.models import TEXT_MODEL
from coterie.recommend.related.embedding import Embedding
from coterie.recommend.related.methods import Params, method_of
from coterie.recommend.related.query import Related, RelatedQuery, Seeds
from coterie.stream.errors import InputError, UsageError
from coterie.stream.graph.source import DEFAULT_OPTIONS, GraphSource, SourceOptions
from coterie.stream.readers.read import ReadOptions
from coterie.stream.runtime.progress import Progress, quietly


def related(
    source: Any,
    seeds: Seeds,
    n: int = 50,
    *,
    method: str = "ppr",
    labels: Any = None,
    text: Any = None,
    text_model: str = TEXT_MODEL,
    progress: Progress = quietly,
    **settings: Any,
) -> Related:
    """The `n` nodes most related to the seeds, in a store or anything that `ingest` reads.

    `settings` are those of `Params` and `Reading`. With `labels`, a mapping or a file of id and
    label, the answer has `measures`.
    `format="sessions"` reads a log of session, page and time. For `gnn`,
    the named entities in `text`, a mapping or a file of id and text, add to the `features`.

    >>> [node.id for node in related([("a", "b"), ("b", "c"), ("d", "e")], ["a"])]
    ['b', 'c']
    """
    check_text_model(text, text_model)
    options, table = source_options(settings, progress), settings.pop("features", None)
    params = Params.of(settings | {"features": text if table is None else table}, progress)
    query = RelatedQuery(seeds, n, method, params)
    if params.features is not None:
        from coterie.recommend.gnn.features import gather_features

        features = gather_features(table, text, text_model, options.read.encoding, progress)
        query.params = replace(params, features=features)
    with open_for_walks(source, options) as opened:
        return query.answer(opened, read_labels(labels, opened))


def embed(
    source: Any,
    dimensions: int = 128,
    *,
    progress: Progress = quietly,
    **settings: Any,
) -> Embedding:
    """A node2vec vector for each node. The same input, settings and `seed` give the same vectors.

    >>> embed([("a", "b"), ("b", "c")], 8).vectors.shape
    (3, 8)
    """
    from coterie.recommend.related.node2vec import embed_nodes

    options = source_options(settings, progress)
    params = Params.of(settings | {"dimensions": dimensions}, progress)
    if params.features is not None:
        raise UsageError("embed reads no features; leave them out")
    method_of("node2vec", params)  # refuses the settings of other methods
    with open_for_walks(source, options) as opened:
        live = np.flatnonzero(~opened.forgotten(np.arange(opened.names.size)))
        if not len(live):
            raise InputError("the input has no nodes; give links between users, or see --kind")
        vectors = embed_nodes(opened, params)
        whole = len(live) == len(vectors)
        return Embedding(opened.names.take(live), vectors if whole else vectors[live])


def check_text_model(text: Any, text_model: str) -> None:
    if text is None and text_model != TEXT_MODEL:
        raise UsageError("the text model finds entities in text; give the text, or leave it out")


def source_options(settings: dict[str, Any], progress: Progress) -> SourceOptions:
    """Takes the options of reading out of `settings`. Here the format may also be "sessions"."""
    reading = {name: settings.pop(name, None) for name in options_of(Reading)}
    if (reading["format"] or "").lower() == "sessions":
        from coterie.stream.graph.from_sessions import SESSIONS

        if reading["kind"] is not None:
            raise UsageError("a log of sessions has one kind of row; leave out --kind")
        reading |= {"format": None, "schema": SESSIONS}
    return SourceOptions(ReadOptions(**reading), progress=progress)


@contextlib.contextmanager
def open_for_walks(source: Any, options: SourceOptions = DEFAULT_OPTIONS) -> Iterator[GraphSource]:
    """A store's users keep their own numbers, as in `Coterie.related`."""
    if options.read.schema:
        from coterie.stream.graph.from_sessions import read_sessions

        yield read_sessions(source, options)
        return
    with open_graph(source, options) as opened:
        if opened.view is None:
            graph = opened.load()
            yield GraphSource(opened.names, lambda: graph, options)
        else:
            yield GraphSource.of_store(opened.view, options)
