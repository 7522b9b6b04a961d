"""The routes' paths, options and replies, which the server, its client and OpenAPI all go by."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from coterie import options as shapes
from coterie.api.summaries import User
from coterie.daemon import schemas
from coterie.daemon.limits import Refusal
from coterie.options import COUNT, Option, options_of
from coterie.partition.online.overview import PartitionMap
from coterie.recommend.ranking.results import PeopleReply, PicksReply, SimilarReply
from coterie.recommend.related.query import RelatedReply


class Endpoint(NamedTuple):
    method: str
    path: str
    reply: Any
    options: Mapping[str, Option] = {}

    def read_query(self, query: bytes) -> dict[str, Any]:
        """The options that a query string gives, as Python takes them."""
        given: dict[str, Any] = {}
        if query and not self.options:  # or deleting `who?me`, unencoded, would forget `who`
            raise Refusal(400, "this route takes no options; in an id, write ? as %3F")
        for name, text in parse_qsl(query.decode(errors="replace"), True) if query else ():
            if (option := self.options.get(name)) is None:
                known = ", ".join(self.options)
                raise Refusal(400, f"there is no option {name[:60]!r}; this route takes {known}")
            value = option.read(name, text)
            if option.bounds and not option.bounds[0] <= value <= option.bounds[1]:
                low, high = option.bounds
                raise Refusal(400, f"{name} is {text[:60]}; give from {low:,} to {high:,}")
            if option.repeated:
                given[name] = (*given.get(name, ()), value)
            elif given.setdefault(name, value) != value:
                raise Refusal(400, f"the query gives {name!r} twice; give it once")
        return given

    def write_query(self, given: Mapping[str, Any]) -> list[tuple[str, str]]:
        """An option that the route lacks is sent all the same, for the daemon to refuse."""
        pairs = []
        for name, value in given.items():
            option = self.options.get(name, COUNT)
            several = option.repeated and isinstance(value, Iterable) and not isinstance(value, str)
            values = value if several else [value]
            pairs += [(name, option.form.spell(one)) for one in values if one is not None]
        return pairs


def _ranking(path: str, reply: Any, shape: Any) -> Endpoint:
    return Endpoint("GET", path, reply, {"n": COUNT, **options_of(shape)})


_USER, _PARTITION = "/api/users/{id}", "/api/partitions/{p}"
# By the name of their handlers. The router tries them in this order.
ENDPOINTS = {
    "live": Endpoint("GET", "/health/live", schemas.Health),
    "recommendations": _ranking(f"{_USER}/recommendations", PicksReply, shapes.RecommendOptions),
    "post_events": Endpoint(
        "POST", "/api/events", schemas.Acknowledgement, options_of(shapes.PostOptions)
    ),
    "people": _ranking(f"{_USER}/people", PeopleReply, shapes.PeopleOptions),
    "similar": _ranking("/api/items/{id}/similar", SimilarReply, shapes.Page),
    "related": _ranking("/api/related", RelatedReply, shapes.RelatedOptions),
    "user": Endpoint("GET", _USER, User),
    "forget": Endpoint("DELETE", _USER, schemas.Acknowledgement),
    "partitions": Endpoint("GET", "/api/partitions", schemas.Partitions),
    "favorites": _ranking(f"{_PARTITION}/recommendations", PicksReply, shapes.ItemPage),
    "members": _ranking(f"{_PARTITION}/members", schemas.Members, shapes.Page),
    "stats": Endpoint("GET", "/api/stats", schemas.Figures),
    "partition_map": Endpoint("GET", "/api/map", PartitionMap),
    "ready": Endpoint("GET", "/health/ready", schemas.Health),
    "metrics": Endpoint("GET", "/metrics", str),
}
