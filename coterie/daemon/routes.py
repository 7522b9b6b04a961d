"""The HTTP routes. Queries take less time than a hop to a thread, so they run on the loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import unquote_to_bytes

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from coterie.api.store import Coterie
from coterie.daemon import schemas
from coterie.daemon.bodies import Bodies
from coterie.daemon.dashboard import RecentMap, dashboard_routes
from coterie.daemon.endpoints import ENDPOINTS
from coterie.daemon.limits import Refusal
from coterie.daemon.metrics import Requests
from coterie.daemon.middleware import Guard, reply
from coterie.daemon.openapi import openapi_document
from coterie.daemon.query_batcher import QueryBatcher
from coterie.daemon.writer_service import WriterService
from coterie.recommend.ranking.results import Ranking
from coterie.stream.errors import InputError
from coterie.stream.parse.blocks import is_compressed
from coterie.stream.parse.reasons import LONGEST_ID
from coterie.stream.write.group_commit import Ack

_WALKS, _MOST_SEEDS = ("ppr", "pfpf"), 100


class _Routes:
    """A handler's docstring is its summary in the OpenAPI document."""

    def __init__(self, store: Coterie, service: WriterService, warm: Future[None]) -> None:
        self._store, self._service, self._warm = store, service, warm
        self._batcher = QueryBatcher(store)
        self._used_models: set[tuple[object, str]] = set()
        self._bodies = Bodies(store.path)
        self._walking, self._map = asyncio.Lock(), RecentMap(store)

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
        stamp = _options(request).get("stamp", True)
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
        page, user = await self._when_warm(request), _id(request)
        ranking = await self._first_use(Coterie.recommend, user, page)
        if ranking is None:
            ranking = await self._batcher.recommend(user, page)
        return reply(ranking.reply)

    async def people(self, request: Request) -> Response:
        """People whom a user may know."""
        page, user = await self._when_warm(request), _id(request)
        ranking = await self._first_use(Coterie.people, user, page)
        return reply((self._store.people(user, **page) if ranking is None else ranking).reply)

    async def similar(self, request: Request) -> Response:
        """The items most like one; 404 when it is unknown."""
        page = await self._when_warm(request)
        return reply(_found(self._store.similar, _id(request), **page).reply)

    async def related(self, request: Request) -> Response:
        """The users who belong with a few seeds; 404 when a seed is unknown."""
        query = await self._when_warm(request)
        if query.get("method", "ppr") not in _WALKS or len(query.get("seeds", ())) > _MOST_SEEDS:
            raise Refusal(
                400, f"a daemon takes up to {_MOST_SEEDS} seeds, and {' or '.join(_WALKS)}"
            )
        async with self._walking:  # walks take long enough to be worth a thread
            related = await asyncio.to_thread(_found, self._store.related, **{"seeds": ()} | query)
        return reply(related.reply)

    async def user(self, request: Request) -> Response:
        """A user's partition and counts; 404 when they are unknown."""
        await self._when_warm(request)
        return reply(_found(self._store.user, _id(request)))

    async def forget(self, request: Request) -> Response:
        """Erase a user and all that names them."""
        _options(request)
        name = _id(request)
        if not name or name != name.strip(" \xa0") or min(name) < " ":
            raise Refusal(400, "an id is not empty, and has no control characters or outer blanks")
        return await self._write(f"forget\t{name}\n".encode(), "events")

    async def partitions(self, request: Request) -> Response:
        """Each partition and its number of users."""
        await self._when_warm(request)
        sizes = self._store.partitions().items()
        return reply(schemas.Partitions([schemas.Partition(*entry) for entry in sizes]))

    async def favorites(self, request: Request) -> Response:
        """What a partition likes; 404 when there is no such partition."""
        page = await self._when_warm(request)
        return reply(_found(self._store.favorites, _partition(request), **page).reply)

    async def members(self, request: Request) -> Response:
        """A partition's members, those with the most links first."""
        page = await self._when_warm(request)
        number = _partition(request)
        return reply(schemas.Members(number, _found(self._store.members, number, **page)))

    async def stats(self, request: Request) -> Response:
        """Counts, the cut, the events accepted since the start, and memory."""
        _options(request)
        return reply(await asyncio.wrap_future(self._service.stats()))

    async def partition_map(self, request: Request) -> Response:
        """The largest partitions and the links between them."""
        return Response(await self._map.get(), media_type="application/json")

    async def metrics(self, request: Request) -> Response:
        """Metrics for Prometheus."""
        page = await asyncio.wrap_future(self._service.metrics())
        return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _when_warm(self, request: Request) -> dict[str, Any]:
        """A query's options, once it can no longer stall the loop by compiling."""
        page = _options(request)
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
) -> Starlette:
    handlers = _Routes(store, service, warm)

    async def openapi(request: Request) -> Response:
        summaries = {name: getattr(handlers, name).__doc__ for name in ENDPOINTS}
        return reply(openapi_document(summaries, keyed=bool(key)))

    routes = [
        Route(path.replace("{id}", "{id:path}"), getattr(handlers, name), methods=[method])
        for name, (method, path, *_) in ENDPOINTS.items()
    ]
    app = Starlette(
        routes=[*routes, Route("/openapi.json", openapi), *dashboard_routes()],
        middleware=[Middleware(Guard, key=key, requests=requests)],
        exception_handlers={HTTPException: _no_route},
    )
    app.router.redirect_slashes = False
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


def _options(request: Request) -> dict[str, Any]:
    scope = request.scope
    return ENDPOINTS[scope["endpoint"].__name__].read_query(scope["query_string"])


def _found(ask: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return ask(*arguments, **options)
    except InputError as error:
        raise Refusal(404, str(error)) from None
