"""The settings that a store keeps."""

import json
import math
from dataclasses import dataclass
from typing import Any

from coterie.stream.errors import UsageError

MOST_CLUSTER_SIZE = 1 << 16
INGREDIENTS = ("partition", "floating", "halo", "trust", "global")  # of the default model
# In an export, beside the settings: how many of its values lie outside its declared scale.
OFF_SCALE = "values_off_scale"


@dataclass(frozen=True)
class Settings:
    max_cluster_size: int = 2048
    merge_ratio: float = 2.0  # a cluster this many times smaller than another merges into it
    rating_scale: tuple[float, float] | None = None  # None: it follows from the stored values
    without: tuple[str, ...] = ()  # ingredients to leave out, so as to measure what each adds

    def __post_init__(self) -> None:
        size = self.max_cluster_size
        if not isinstance(size, int) or not 2 <= size <= MOST_CLUSTER_SIZE:
            raise UsageError(
                f"max_cluster_size is {size!r}; give a whole number from 2 to {MOST_CLUSTER_SIZE}"
            )
        if not 1 <= self.merge_ratio < math.inf:
            raise UsageError(f"merge_ratio is {self.merge_ratio!r}; give a number from 1 up")
        if not {*self.without} <= {*INGREDIENTS}:
            raise UsageError(f"without is {self.without!r}; list any of {', '.join(INGREDIENTS)}")
        object.__setattr__(self, "without", tuple(self.without))
        scale = self.rating_scale
        if scale is not None and not (
            len(scale) == 2 and -math.inf < scale[0] < scale[1] < math.inf
        ):
            raise UsageError(f"rating_scale is {scale!r}; give the lowest value, then the highest")
        if scale is not None:
            object.__setattr__(self, "rating_scale", (float(scale[0]), float(scale[1])))


def read_setting(name: str, text: str) -> Any:
    """The value of one setting, from JSON."""
    try:
        return getattr(Settings(**{name: json.loads(text)}), name)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"cannot set {name} to {text}: {error}") from None
