"""Speed cases for the daemon. A request's baseline is the same client asking the liveness probe."""

import http.client
import shutil
from contextlib import closing
from urllib.parse import quote

import numpy as np

from coterie.bench.process import ProcessError
from coterie.bench.serve import measure_piping
from coterie.bench.served import Served
from coterie.bench.workload import Comparison, Workload, time_each

_REQUESTS = 201

Request = tuple[str, str, bytes | None]


def pipe_daemon(workload: Workload) -> Comparison:
    ours, theirs = measure_piping(workload.graph_file, workload)
    return Comparison(workload.graph_label, ours, "coterie ingest", theirs)


def write_http(workload: Workload) -> Comparison:
    users = _some(workload.town_matrices.users)
    lines = [f"friend\t{user}\tnewcomer-{at}".encode() for at, user in enumerate(users)]
    return _beside_probe(workload, [("POST", "/api/events", line) for line in lines])


def recommend_http(workload: Workload) -> Comparison:
    return _asking(workload, "/api/users/{}/recommendations", workload.town_matrices.users)


def people_http(workload: Workload) -> Comparison:
    return _asking(workload, "/api/users/{}/people", workload.town_matrices.users)


def similar_http(workload: Workload) -> Comparison:
    return _asking(workload, "/api/items/{}/similar", workload.town_matrices.items)


def stats_http(workload: Workload) -> Comparison:
    return _beside_probe(workload, [("GET", "/api/stats", None)] * _REQUESTS)


def _some(names: list[str]) -> list[str]:
    return [names[at] for at in np.random.default_rng(0).integers(len(names), size=_REQUESTS)]


def _asking(workload: Workload, route: str, names: list[str]) -> Comparison:
    paths = [route.format(quote(name, safe="")) for name in _some(names)]
    return _beside_probe(workload, [("GET", path, None) for path in paths])


def _beside_probe(workload: Workload, requests: list[Request]) -> Comparison:
    store = shutil.copytree(workload.town_store, workload.new_path())
    with (
        Served(store) as served,
        closing(http.client.HTTPConnection(served.url.removeprefix("http://"))) as connection,
    ):

        def ask(request: Request) -> None:
            connection.request(*request)
            reply = connection.getresponse()
            if (body := reply.read()) and reply.status != 200:
                raise ProcessError(f"the daemon refused {request[1]}: {body.decode()}")

        served.wait_until_ready()
        ours = time_each(ask, requests)
        theirs = time_each(ask, [("GET", "/health/live", None)] * len(requests))
    return Comparison(workload.town_label, ours, "GET /health/live", theirs)
