"""The HTTP routes. Queries take less time than a hop to a thread, so they run on the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes

import msgspec
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from coterie.api.store import Coterie, User
from coterie.daemon import schemas
from coterie.daemon.bodies import Bodies
from coterie.daemon.dashboard import add_dashboard
from coterie.daemon.limits import Refusal
from coterie.daemon.metrics import Requests
from coterie.daemon.middleware import Guard, reply
from coterie.daemon.openapi import Document
from coterie.daemon.query_batcher import QueryBatcher
from coterie.daemon.writer_service import WriterService
from coterie.inputs.checks import read_place
from coterie.partition.online.overview import PartitionMap
from coterie.recommend.ranking.results import Ranking
from coterie.stream.errors import InputError
from coterie.stream.parse.blocks import is_compressed
from coterie.stream.parse.reasons import LONGEST_ID
from coterie.stream.write.group_commit import Ack

Handler = Callable[[Request], Awaitable[Response]]

_LISTS = ("seeds", "category")  # the options that may be repeated


class _Routes:
    """A handler's docstring is its summary in the OpenAPI document."""

    def __init__(self, store: Coterie, service: WriterService, warm: Future[None]) -> None:
        self._store, self._service, self._warm = store, service, warm
        self._batcher = QueryBatcher(store)
        self._used_models: set[tuple[object, str]] = set()
        self._bodies = Bodies(store.path)
        self._walking = asyncio.Lock()

    async def live(self, request: Request) -> Response:
        """Whether the process answers."""
        return reply({"status": "live"})

    async def ready(self, request: Request) -> Response:
        """503 until the kernels are loaded, or if the store is replaced or Kafka fails."""
        trouble = (
            await asyncio.wrap_future(self._service.trouble()) if self._warm.done() else "starting"
        )
        return reply({"status": trouble or "ready"}, 503 if trouble else 200)

    async def post_events(self, request: Request) -> Response:
        """Store events, and reply once they are durable and visible."""
        stamp = _read_query(request.scope["query_string"], schemas.PostQuery).get("stamp", True)
        headers = request.headers
        media = headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
        if media not in schemas.FORMATS:
            raise Refusal(
                415,
                "the Content-Type must be text/plain, application/json, application/x-ndjson "
                "or application/msgpack",
            )
        async with self._bodies.receive(request) as body:
            if is_compressed(body) or headers.get("content-encoding", "identity") != "identity":
                raise Refusal(415, "the body is compressed; send it as it is")
            return await self._write(body, schemas.FORMATS[media], stamp)

    async def recommendations(self, request: Request) -> Response:
        """A user's best unseen items. An unknown user gets the popular ones."""
        page, user = await self._options(request, schemas.PicksPage), _id(request)
        ranking = await self._first_use(Coterie.recommend, user, page)
        if ranking is None:
            ranking = await self._batcher.recommend(user, page)
        return reply(ranking.to_json())

    async def people(self, request: Request) -> Response:
        """People whom a user may know."""
        page, user = await self._options(request, schemas.PeoplePage), _id(request)
        ranking = await self._first_use(Coterie.people, user, page)
        return reply((self._store.people(user, **page) if ranking is None else ranking).to_json())

    async def similar(self, request: Request) -> Response:
        """The items most like one; 404 when it is unknown."""
        page = await self._options(request, schemas.Page)
        return reply(_found(self._store.similar, _id(request), **page).to_json())

    async def related(self, request: Request) -> Response:
        """The users who belong with a few seeds; 404 when a seed is unknown."""
        query = await self._options(request, schemas.RelatedQuery)
        async with self._walking:  # walks take long enough to be worth a thread
            related = await asyncio.to_thread(_found, self._store.related, **query)
        return reply(related.to_json())

    async def user(self, request: Request) -> Response:
        """A user's partition and counts; 404 when they are unknown."""
        await self._options(request)
        return reply(_found(self._store.user, _id(request)))

    async def forget(self, request: Request) -> Response:
        """Erase a user and all that names them."""
        _refuse_query(request)
        name = _id(request)
        if not name or name != name.strip(" \xa0") or min(name) < " ":
            raise Refusal(400, "an id is not empty, and has no control characters or outer blanks")
        return await self._write(f"forget\t{name}\n".encode(), "events")

    async def partitions(self, request: Request) -> Response:
        """Each partition and its number of users."""
        await self._options(request)
        sizes = self._store.partitions().items()
        return reply(schemas.Partitions([schemas.Partition(*entry) for entry in sizes]))

    async def favorites(self, request: Request) -> Response:
        """What a partition likes; 404 when there is no such partition."""
        page = await self._options(request, schemas.ItemPage)
        return reply(_found(self._store.favorites, _partition(request), **page).to_json())

    async def members(self, request: Request) -> Response:
        """A partition's members, those with the most links first."""
        page = await self._options(request, schemas.Page)
        number = _partition(request)
        return reply(schemas.Members(number, _found(self._store.members, number, **page)))

    async def stats(self, request: Request) -> Response:
        """Counts, the cut, the events accepted since the start, and memory."""
        _refuse_query(request)
        return reply(await asyncio.wrap_future(self._service.stats()))

    async def metrics(self, request: Request) -> Response:
        """Metrics for Prometheus."""
        page = await asyncio.wrap_future(self._service.metrics())
        return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _options(self, request: Request, shape: Any = None) -> dict[str, Any]:
        """A query's options, once it can no longer stall the loop by compiling."""
        if shape is None:
            _refuse_query(request)
        page = _read_query(request.scope["query_string"], shape) if shape else {}
        if not self._warm.done():
            await asyncio.wrap_future(self._warm)
        return page

    async def _first_use(
        self, ask: Callable[..., Ranking], user: str, page: dict[str, Any]
    ) -> Ranking | None:
        """A model's first use may compile, so it holds neither the loop nor the shared view."""
        if page.get("model") is None or (ask, page["model"]) in self._used_models:
            return None

        def ask_aside() -> Ranking:
            with Coterie.open(self._store.path, create=False) as store:
                return ask(store, user, **page)

        ranking = await asyncio.to_thread(ask_aside)
        if ranking.partition is not None:
            self._used_models.add((ask, page["model"]))
        return ranking

    async def _write(self, body: bytes, format: str, stamp: bool = True) -> Response:
        ack: Ack = await asyncio.wrap_future(self._service.post(body, format, stamp))
        listed = [schemas.Rejection(entry.line, entry.reason) for entry in ack.first_rejected]
        unlisted = ack.rejected - len(listed)
        # A reply has one source, so its notes need not name it.
        notes = [note.partition(": ")[2] for note in ack.notes + ack.drops.notes("")]
        counts = ack.accepted, listed, unlisted, ack.drops.count
        return reply(schemas.Acknowledgement(*counts, notes))


def create_app(
    store: Coterie, service: WriterService, warm: Future[None], key: str | None, requests: Requests
) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(Guard, key=key, requests=requests)
    app.add_exception_handler(HTTPException, _no_route)
    routes, document = _Routes(store, service, warm), Document()
    user, partition = "/api/users/{id}", "/api/partitions/{p}"
    table: list[tuple[str, str, Handler, Any, Any]] = [
        ("GET", "/health/live", routes.live, schemas.Health, None),
        (
            "GET",
            f"{user}/recommendations",
            routes.recommendations,
            schemas.Picks,
            schemas.PicksPage,
        ),
        ("POST", "/api/events", routes.post_events, schemas.Acknowledgement, schemas.PostQuery),
        ("GET", f"{user}/people", routes.people, schemas.People, schemas.PeoplePage),
        ("GET", "/api/items/{id}/similar", routes.similar, schemas.Similar, schemas.Page),
        ("GET", "/api/related", routes.related, schemas.Related, schemas.RelatedQuery),
        ("GET", user, routes.user, User, None),
        ("DELETE", user, routes.forget, schemas.Acknowledgement, None),
        ("GET", "/api/partitions", routes.partitions, schemas.Partitions, None),
        ("GET", f"{partition}/recommendations", routes.favorites, schemas.Picks, schemas.ItemPage),
        ("GET", f"{partition}/members", routes.members, schemas.Members, schemas.Page),
        ("GET", "/api/stats", routes.stats, schemas.Figures, None),
        ("GET", "/health/ready", routes.ready, schemas.Health, None),
        ("GET", "/metrics", routes.metrics, str, None),
    ]
    for method, path, handler, answer, query in table:
        # Plain routes, since FastAPI's checking of parameters would cost as much as a query.
        app.add_route(path.replace("{id}", "{id:path}"), handler, [method])
        document.add(method, path, handler, answer, query)

    async def openapi(request: Request) -> Response:
        return reply(document.to_json(keyed=bool(key)))

    app.add_route("/openapi.json", openapi)
    add_dashboard(app, store)
    document.add("GET", "/api/map", store.partition_map, PartitionMap)
    return app


async def _no_route(request: Request, error: Any) -> Response:
    response = reply(
        {"error": f"{error.detail}; /openapi.json lists the routes"}, error.status_code
    )
    response.headers.update(error.headers or {})
    return response


def _id(request: Request) -> str:
    encoded = unquote_to_bytes(request.path_params["id"].encode("latin-1"))
    if len(encoded) > LONGEST_ID:
        raise Refusal(400, f"the id is longer than {LONGEST_ID:,} bytes")
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        raise Refusal(400, "the id is not UTF-8; percent-encode its UTF-8 bytes") from None


def _partition(request: Request) -> int:
    number = request.path_params["p"]
    if not number.isdecimal() or len(number) > 9:
        raise Refusal(404, "there is no such partition; /api/partitions lists them")
    return int(number)


def _refuse_query(request: Request) -> None:
    """Or deleting the user `who?me`, left unencoded, would forget `who`."""
    if request.scope["query_string"]:
        raise Refusal(400, "this route takes no options; in an id, write ? as %3F")


def _read_query(query: bytes, shape: type[msgspec.Struct]) -> dict[str, Any]:
    if not query and shape is not schemas.RelatedQuery:
        return {}
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    given: dict[str, Any] = {}
    for name, value in pairs:
        if name in _LISTS:
            given[name] = (*given.get(name, ()), value)
        elif given.setdefault(name, value) != value:
            raise Refusal(400, f"the query gives {name[:60]!r} twice; give it once")
    if "explain" in given:
        given["explain"] = given["explain"].lower() or "true"
    # A model called null must stay text, which a lax conversion would not let it.
    texts = {name: given[name] for name in ("model", "near") if name in given}
    try:
        page = msgspec.structs.asdict(msgspec.convert(given, shape, strict=False)) | texts
    except msgspec.ValidationError as error:
        known = ", ".join(shape.__struct_fields__)
        cause = str(error).replace("`$.", "`")[:200]
        raise Refusal(400, f"cannot use the query ({cause}); this route takes {known}") from None
    if page.get("explain") not in (None, False, True, "all"):
        page["explain"] = page["explain"] in ("true", "1")
    if "near" in texts:
        page["near"] = read_place(texts["near"], "near")
    return page


def _found(ask: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return ask(*arguments, **options)
    except InputError as error:
        raise Refusal(404, str(error)) from None
