"""The methods of each analysis, with the settings that only some of them take."""

from coterie.inputs.checks import Methods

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
