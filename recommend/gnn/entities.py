"""Named entities in each node's text, as features."""

from collections.abc import Iterator, Sequence

from coterie.stream.errors import CoterieError
from coterie.stream.runtime.optional import importing_extra
from coterie.stream.runtime.progress import Progress

with importing_extra("entities"):
    import torch  # noqa: F401  # transformers imports without it, and fails only later
    from transformers import pipeline
    from transformers.utils import logging

_OVERLAP = 32  # tokens shared by the windows of a long text
_LONGEST_NAME = 100


def entity_features(
    ids: Sequence[str], texts: Sequence[str], model: str, progress: Progress
) -> Iterator[tuple[str, str]]:
    """Rows of id and feature, such as `LOC:oslo`. `model` is a Hugging Face name or a folder."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        find = pipeline(
            "token-classification",
            model,
            aggregation_strategy="first",
            stride=_OVERLAP,
            device="cpu",
        )
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise CoterieError(
            f"cannot load the model {model!r} ({cause}); check the network, or name a folder "
            "that holds it with --text-model"
        ) from error
    for done, (node, text) in enumerate(zip(ids, texts, strict=True)):
        progress("Finding entities", done, len(ids))
        for entity in find(text) if text.strip() else ():
            name = " ".join(text[entity["start"] : entity["end"]][:_LONGEST_NAME].split())
            yield node, f"{entity['entity_group']}:{name.casefold()}"
