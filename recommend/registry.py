"""The table of recommendation models. Each is imported when it is first used."""

import functools
from pkgutil import resolve_name
from typing import Any

from coterie.recommend.models.classic import friends
from coterie.recommend.ranking.fallbacks import Scorer
from coterie.recommend.ranking.reasons import ItemShares
from coterie.stream.errors import UsageError

# Each model's `Scorer`, as module:name.
MODELS = {
    "blend": "blend.score:blend",
    "classic": "models.classic:classic",
    "pearson": "models.pearson:pearson",
    "paths": "models.paths:paths",
    "paths5": "models.paths:paths5",
    "paths-euclidean": "models.paths:paths_euclidean",
    "paths-manhattan": "models.paths:paths_manhattan",
    "content": "models.content:content",
    "content-top3": "models.content:content_top3",
    "factors": "ratings.scorer:factors",
    "hybrid": "models.hybrid:hybrid",
}
DEFAULT_MODEL = "blend"


def chain_of(model: str | None) -> list[Scorer]:
    """A model and the fallback that comes between it and the popular items."""
    name = DEFAULT_MODEL if model is None else model
    if name not in MODELS:
        raise UsageError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return [_load(MODELS[name]), friends]


def item_shares_of(model: str | None) -> ItemShares | None:
    """Only the default model scores items straight from the user's own."""
    return _load("blend.score:item_shares") if model in (None, DEFAULT_MODEL) else None


@functools.cache
def _load(home: str) -> Any:
    return resolve_name(f"coterie.recommend.{home}")
