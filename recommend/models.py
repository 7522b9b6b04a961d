"""The table of recommendation models."""

from coterie.recommend.blend import blend
from coterie.recommend.classic import classic, friends
from coterie.recommend.ranking import Scorer
from coterie.stream.errors import UsageError

MODELS: dict[str, Scorer] = {"blend": blend, "classic": classic}
DEFAULT_MODEL = "blend"


def chain_of(model: str | None) -> list[Scorer]:
    """A model and the fallback that comes between it and the popular items."""
    name = DEFAULT_MODEL if model is None else model
    if name not in MODELS:
        raise UsageError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return [MODELS[name], friends]
