"""What every request passes first: who may ask, and how a failure is told and counted."""

import functools
import hashlib
import hmac
import ipaddress
import logging
import re
import time
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coterie.daemon.limits import MOST_TARGET_BYTES, Refusal, is_foreseen, status_of
from coterie.daemon.metrics import Requests, count_request

_KEYLESS = re.compile(r"/(health/(live|ready)|static/.*|)")
_HOST = re.compile(rb"\[(.*)\](?::\d*)?|([^:]*)(?::\d*)?")
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")

_log = logging.getLogger("coterie")


def reply(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@functools.lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    match = _HOST.fullmatch(header)
    return match is not None and is_loopback((match[1] or match[2] or b"").decode("latin-1"))


class Guard:
    """Routes see the path still percent-encoded, so that `%2F` in an id is not a slash."""

    def __init__(self, app: ASGIApp, key: str | None, requests: Requests) -> None:
        self._app, self._requests = app, requests
        self._digest = hashlib.sha256(key.encode()).digest() if key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        async def send_noting(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], _NO_SNIFFING]
            await send(message)

        scope["path"] = scope["raw_path"].decode("latin-1")
        try:
            self._admit(scope)
            await self._app(scope, receive, send_noting)
        except Exception as error:
            if status:
                raise
            await _explain(error)(scope, receive, send_noting)
        route = getattr(scope.get("endpoint"), "__name__", "other")
        count_request(self._requests, route, status, time.perf_counter() - started)

    def _admit(self, scope: Scope) -> None:
        if len(scope["path"]) + len(scope["query_string"]) > MOST_TARGET_BYTES:
            raise Refusal(414, f"the path and query are longer than {MOST_TARGET_BYTES:,} bytes")
        headers = dict(scope["headers"])
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        # A page can point its own name at this machine, but it cannot know the key.
        if self._digest is None and not _names_loopback(host):
            raise Refusal(403, "the Host must be localhost; set COTERIE_API_KEY to allow others")
        foreign = origin is not None and origin.partition(b"://")[2].lower() != host.lower()
        embedded = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        if foreign or (embedded and scope["path"] != "/"):
            raise Refusal(403, "pages of other origins are refused; call from a server")
        if self._digest is not None and not _KEYLESS.fullmatch(scope["path"]):
            # Digests have one length, so not even that of the key shows in the time taken.
            given = hashlib.sha256(headers.get(b"x-api-key", b"")).digest()
            if not hmac.compare_digest(given, self._digest):
                raise Refusal(401, "the key is missing or wrong; send it in the header X-API-Key")


def _explain(error: Exception) -> Response:
    if is_foreseen(error):
        return reply({"error": str(error).encode(errors="replace").decode()}, status_of(error))
    _log.error("a request failed", exc_info=error)
    return reply({"error": "the daemon failed to answer; its log says why"}, 500)
