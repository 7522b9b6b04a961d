"""The methods of each analysis, with the settings that only some of them take."""

from collections.abc import Mapping, Sequence

from coterie.arguments import check_choice
from coterie.stream.errors import UsageError

Methods = Mapping[str, Sequence[str]]

CENTRALITIES: Methods = {
    "pagerank": ["damping"],
    "degree": [],
    "closeness": ["samples"],
    "betweenness": ["samples"],
    "eigenvector": [],
    "clustering": [],
}
DETECTORS: Methods = {"leiden": [], "louvain": [], "girvan-newman": ["k"], "bigclam": ["k"]}
MODELS: Methods = {"cascade": [], "threshold": []}


def check_method(method: str, methods: Methods, **settings: object) -> None:
    check_choice("method", method, list(methods))
    for name, value in settings.items():
        if value is not None and name not in methods[method]:
            takers = " or ".join(other for other in methods if name in methods[other])
            raise UsageError(f"{method} takes no {name}; leave it out, or use {takers}")
