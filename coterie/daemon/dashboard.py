"""The dashboard: its page, its files, and the map of partitions that it draws."""

import asyncio
import time
from pathlib import Path
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from coterie.api.store import Coterie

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
        self._json, self._version, self._due = b"", -1, 0.0
        self._compiled = False

    async def get(self) -> bytes:
        async with self._lock:
            if time.monotonic() >= self._due:
                await asyncio.to_thread(self._renew)
        return self._json

    def _renew(self) -> None:
        if (version := self._store.version) == self._version:
            return
        started, atlas = time.monotonic(), self._store.partition_map()
        self._json, self._version = msgspec.json.encode(atlas), version
        # The first pass over any links may compile, which says nothing of what the next will cost.
        if self._compiled:
            self._due = started + (time.monotonic() - started) / _MAP_SHARE
        self._compiled |= any(x.inner_links or x.outer_links for x in atlas.partitions)


def add_dashboard(app: FastAPI, store: Coterie) -> None:
    files, recent = _Files(directory=Path(__file__).with_name("static")), RecentMap(store)

    async def dashboard(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    async def partition_map(request: Request) -> Response:
        return Response(await recent.get(), media_type="application/json")

    app.add_route("/", dashboard)
    app.add_route("/api/map", partition_map)
    app.mount("/static", files)
