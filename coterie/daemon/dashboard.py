"""The dashboard: its page, its files, and the map of partitions that it draws."""

import asyncio
from pathlib import Path
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from coterie.api.store import Coterie
from coterie.stream.runtime.duty_cycle import DutyCycle

_MAP_SHARE = 0.02  # of the time, at most, goes to mapping
_HEADERS = {
    # Trusted Types make the browser refuse any string that a script tries to use as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


class RecentMap:
    """The map as JSON. All who ask share one pass, which waits for a commit and for its turn."""

    def __init__(self, store: Coterie) -> None:
        self._store, self._lock = store, asyncio.Lock()
        self._json, self._version, self._mapping = b"", -1, DutyCycle(_MAP_SHARE)

    async def get(self) -> bytes:
        async with self._lock:
            if not self._mapping.rest:
                await asyncio.to_thread(self._renew)
        return self._json

    def _renew(self) -> None:
        if (version := self._store.connection.version) != self._version:
            with self._mapping.working():
                self._json = msgspec.json.encode(self._store.partition_map())
            self._version = version


def dashboard_routes() -> list[BaseRoute]:
    files = _Files(directory=Path(__file__).with_name("static"))

    async def dashboard(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    return [Route("/", dashboard), Mount("/static", files)]
