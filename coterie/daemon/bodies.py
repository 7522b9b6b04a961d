"""Receiving the bodies of posts, so that a slow sender holds nothing that others wait for."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO

from starlette.requests import ClientDisconnect, Request

from coterie.daemon.limits import BODY_SECONDS, MOST_BODY_BYTES, Refusal

_SMALL_BODY = 1 << 18  # a larger one waits in a file with no name
_LARGE_BODIES = 8  # in memory at once, from when they are whole until they are stored


class Bodies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._large = asyncio.Semaphore(_LARGE_BODIES)

    @contextlib.asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[bytes]:
        _check_size(int(request.headers.get("content-length", 0)))
        try:
            with tempfile.SpooledTemporaryFile(_SMALL_BODY, dir=str(self._folder)) as spool:
                await _copy(request, spool)
                async with self._large if spool.tell() > _SMALL_BODY else contextlib.nullcontext():
                    spool.seek(0)
                    yield spool.read()
        except OSError as error:
            cause = f"cannot keep the body in {self._folder}: {error.strerror}"
            raise Refusal(507, f"{cause}; make room there, and send it again") from None


async def _copy(request: Request, spool: IO[bytes]) -> None:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                spool.write(chunk)
                _check_size(spool.tell())
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"the body did not arrive in {BODY_SECONDS} s; send it again") from None


def _check_size(size: int) -> None:
    if size > MOST_BODY_BYTES:
        raise Refusal(413, f"the body is larger than {MOST_BODY_BYTES >> 20} MiB; send it in parts")
