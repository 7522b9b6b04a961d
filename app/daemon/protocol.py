"""Uvicorn's fast HTTP protocol, mended in two places.

It skips the body of a request that offers an upgrade, as `curl --http2` does, so the events would
be lost behind a 200. And it keeps headers of any length, before any key is checked.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from coterie.daemon.limits import MOST_HEAD_BYTES


class Protocol(HttpToolsProtocol):
    _head_bytes = 0  # received since the last head ended, or since the last piece of a body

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
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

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
