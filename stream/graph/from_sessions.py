"""A log of (session, page, time) as the directed graph of moves between pages."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from coterie.stream.errors import InputError
from coterie.stream.events.fields import SKIP, Columns, meaning
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Kind
from coterie.stream.graph.csr import Graph
from coterie.stream.graph.matrices import from_scipy
from coterie.stream.graph.source import GraphSource, SourceOptions
from coterie.stream.parse.schema import Schema
from coterie.stream.readers.strict import read_columns

_SPELLINGS = re.compile(r"(?:(session|visit|journey)|(page|url|uri|path))(?:id|url|path)?")
_MEANINGS = {"user": 0, "item": 1, "time": 2}


def read_sessions(source: Any, options: SourceOptions) -> GraphSource:
    """The pages, and for each the probability of every other page that comes next in a session.

    Read it with the schema `SESSIONS`. Views at the same time keep their order in the log.
    A page that follows itself is no move.
    """
    vocabulary, parts, count = Vocabulary(), [], 0
    for batch in read_columns(source, vocabulary, options.read):
        parts.append((batch.events.first, batch.events.second, batch.events.extras))
        options.progress("Reading page views", count := count + batch.accepted, None)
    if not count:
        raise InputError("the log has no page views; give rows of session, page and time")
    sessions, pages, times = map(np.concatenate, zip(*parts, strict=True))
    if len(untimed := np.flatnonzero(np.isnan(times))):
        session = vocabulary.users.names.at(sessions[untimed[0]])
        raise InputError(
            f"a view in the session {session!r} has no time; give rows of session, page and time"
        )
    order, names = np.lexsort((times, sessions)), vocabulary.items.names.since(0)
    graph = _transitions(sessions[order], pages[order], names.size)
    return GraphSource(names, lambda: graph, options)


def _transitions(sessions: np.ndarray, pages: np.ndarray, count: int) -> Graph:
    moved = (sessions[1:] == sessions[:-1]) & (pages[1:] != pages[:-1])
    origins, targets = pages[:-1][moved], pages[1:][moved]
    moves = sparse.csr_array((np.ones(len(origins)), (origins, targets)), (count, count))
    moves.data /= np.repeat(moves.sum(axis=1), np.diff(moves.indptr))
    return from_scipy(moves)


def _field_named(name: str) -> tuple[bool, int]:
    """Whether a column's name is only a general one, such as user, and the field it stands for."""
    if match := _SPELLINGS.fullmatch(re.sub(r"[\W_]", "", name.lower())):
        return False, 0 if match[1] else 1
    return True, _MEANINGS.get(meaning(name) or "", SKIP)


def _columns_named(names: Sequence[str]) -> Columns | None:
    """The field in each column, if the names give all three."""
    fields, columns = [_field_named(name) for name in names], [SKIP] * len(names)
    for at in sorted(range(len(names)), key=fields.__getitem__):
        if fields[at][1] not in columns:
            columns[at] = fields[at][1]
    return tuple(columns) if {0, 1, 2} <= set(columns) else None


SESSIONS = Schema(("session", "page", "time"), Kind.VISIT, _columns_named, primary=True)
