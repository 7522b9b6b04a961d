"""What every partitioner is given. Each is a function from a problem to each node's part."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.graph.csr import Graph
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.scratch import Scratch
from coterie.stream.store.view import View


@dataclass
class Problem:
    """Nodes are numbered from 0. There are at least two parts, and more nodes than parts."""

    sizes: np.ndarray  # float64: each node's weight; none is negative, and not all are 0
    targets: np.ndarray  # float64: what each part would ideally weigh; they sum to all the sizes
    limits: np.ndarray  # float64: the most that each part may weigh
    load_graph: Callable[[], Graph]
    scratch: Scratch
    preset: str = "default"
    seed: int = 0
    # The store that the graph is in, if it is in one, and each node's user number there.
    view: View | None = None
    users: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    progress: Progress = quietly
    names: StringArray = field(default_factory=lambda: pack_strings([]))  # each node's id

    @cached_property
    def graph(self) -> Graph:
        """From a store, this takes a pass over the links."""
        return self.load_graph()._replace(sizes=self.sizes)


# Returns int32 parts. Any that break a limit or leave a part empty are then repaired.
Partitioner = Callable[[Problem], np.ndarray]
