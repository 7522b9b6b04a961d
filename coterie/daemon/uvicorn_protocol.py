"""Uvicorn's fast HTTP protocol, changed in three places.

It skips the body of a request that offers an upgrade, as `curl --http2` does, so the events would
be lost behind a 200. It keeps headers of any length, before any key is checked. And it waits for
ever on a client that sends no request, or reads no reply.
"""

import functools
import resource
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from coterie.daemon.limits import MOST_HEAD_BYTES, STALL_SECONDS

_OWN_FILES = 128


class Protocol(HttpToolsProtocol):
    _head_bytes = 0  # received since the last head ended, or since the last piece of a body
    _stalled = 0  # seconds for which the client has kept us waiting

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > _most_connections():
            others = (x for x in self.connections if isinstance(x, Protocol) and x is not self)
            waiting = (x for x in others if x._waits_for_client())
            max(waiting, key=lambda x: (x._stalled, x.cycle is None), default=self)._drop()

    def count_second(self) -> None:
        """The server calls this for every connection, which spares each request a timer."""
        self._stalled = self._stalled + 1 if self._waits_for_client() else 0
        if self._stalled > STALL_SECONDS:
            self._drop()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("the request is not valid HTTP/1.1")
        except httptools.HttpParserUpgrade as offer:
            self._decline_upgrade(bytes(data[offer.args[0] :]))
        else:
            if self._head_bytes > MOST_HEAD_BYTES:
                self.send_400_response(f"the headers are longer than {MOST_HEAD_BYTES:,} bytes")

    def on_headers_complete(self) -> None:
        self._head_bytes = self._stalled = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
        if self.cycle and not self.cycle.response_complete:  # or the body is being thrown away
            self._stalled = 0

    def _waits_for_client(self) -> bool:
        if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
            return True
        return self.cycle.more_body and not self.flow.read_paused

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # closing would wait for the client to read

    def _should_upgrade(self) -> bool:
        """Keeps Uvicorn from starting on a request that offers one."""
        return True

    def _decline_upgrade(self, rest: bytes) -> None:
        """Read the request again without its offer."""
        if (method := self.parser.get_method()) == b"CONNECT":
            self.send_400_response("this is no proxy")
            return
        start = b"%s %s HTTP/%s" % (method, self.url, self.parser.get_http_version().encode())
        headers = (b": ".join(header) for header in self.headers if header[0] != b"upgrade")
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([start, *headers, b"", rest]))


@functools.cache
def _most_connections() -> int:
    """Each may need a second file for its body, and the store must never lack one."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(files - _OWN_FILES, files // 4) // 2
