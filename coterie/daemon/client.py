"""A daemon behind the methods of `Coterie`, so that commands can take a URL for a store."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, Self
from urllib.parse import quote

import httpx
import msgspec
import numpy as np

from coterie.api.summaries import Stats
from coterie.daemon.endpoints import ENDPOINTS
from coterie.daemon.limits import MOST_BODY_BYTES, REJECTED_LINES
from coterie.operations.report import MOST_LISTED as MOST_LINES
from coterie.operations.report import IngestReport
from coterie.recommend.ranking.results import (
    Pick,
    Ranking,
)
from coterie.recommend.related.query import Related
from coterie.stream.errors import CoterieError, UsageError
from coterie.stream.events.kinds import Rejected
from coterie.stream.events.strings import StringArray
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.readers.read import ReadOptions
from coterie.stream.readers.to_lines import line_batches
from coterie.stream.runtime.progress import Progress, quietly
from coterie.stream.runtime.threads import read_ahead
from coterie.stream.write.admission import Drops
from coterie.stream.write.apply import Changes
from coterie.stream.write.group_commit import MOST_LISTED
from coterie.stream.write.reject_log import LOG_NAME

_BATCH_EVENTS = 1 << 19
# A busy daemon slows its producers, and a new one compiles, so only connecting has a time limit.
_TIMEOUT = httpx.Timeout(None, connect=10)
# The daemon closes a connection that is idle for 5 s, and could do so just as it is used again.
_LIMITS = httpx.Limits(keepalive_expiry=2)


class RemoteStore:
    def __init__(self, url: str) -> None:
        key = os.environ.get("COTERIE_API_KEY", "")
        if not all("!" <= letter <= "~" for letter in key):
            raise UsageError("COTERIE_API_KEY must fit in a header; use ASCII with no blanks")
        self._url = url
        try:
            self._client = httpx.Client(
                base_url=url,
                headers={"X-API-Key": key} if key else {},
                timeout=_TIMEOUT,
                # Our own, so that no proxy in the environment gets the key.
                transport=httpx.HTTPTransport(limits=_LIMITS),
            )
        except httpx.InvalidURL as error:
            raise UsageError(f"cannot use {url}: {error}; write http://HOST:PORT") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def ingest(
        self,
        source: Any,
        kind: str | None = None,
        *,
        refresh: bool = False,
        progress: Progress = quietly,
        **reading: Any,
    ) -> IngestReport:
        """The input is read here. Good lines are sent as events, and bad ones for the log."""
        options, report = ReadOptions(kind=kind, **reading), IngestReport()
        stats, drops = ReadStats(), Drops()
        self._post(b"")  # a wrong URL or key must show before a pipe has been drained
        batches = line_batches(source, options, _BATCH_EVENTS, stats)
        with report.telling_what_was_stored():
            for batch, lines in read_ahead(batches):
                self._log_rejected(batch.rejected)  # first, so that a `forget` finds them
                report.count(batch, Changes())
                for body in _bodies(lines):
                    self._send(body, report, drops)
                progress("Sending events", report.accepted, None)
        report.rejected_log = f"the store's {LOG_NAME}" if report.rejected else None
        report.close(stats, self._url, drops)
        if report.ratings:
            report.note_reading(self._url, self.stats().values)
        return report

    def refresh(self, *, progress: Progress = quietly) -> int:
        """A daemon refreshes by itself, so no partition is refreshed on request."""
        return 0

    def recommend(self, user: str, n: int = 10, **options: Any) -> Ranking[Pick]:
        return Ranking(reply := self._get("recommendations", user, n=n, **options), reply.items)

    def favorites(self, partition: int, n: int = 10, **options: Any) -> Ranking[Pick]:
        return Ranking(reply := self._get("favorites", partition, n=n, **options), reply.items)

    def people(self, user: str, n: int = 10, **options: Any) -> Ranking[Pick]:
        return Ranking(reply := self._get("people", user, n=n, **options), reply.people)

    def similar(self, item: str, n: int = 10, **options: Any) -> Ranking[Pick]:
        return Ranking(reply := self._get("similar", item, n=n, **options), reply.items)

    def related(self, seeds: list[str], n: int = 50, **options: Any) -> Related:
        return Ranking(reply := self._get("related", seeds=seeds, n=n, **options), reply.related)

    def recommend_all(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError(
            "--all and --users need the store's folder, not a URL; it can be read while served"
        )

    people_all = recommend_all

    def partitions(self) -> dict[int, int]:
        return {entry.partition: entry.users for entry in self._get("partitions").partitions}

    def stats(self) -> Stats:
        return msgspec.convert(self._get("stats"), Stats, from_attributes=True)

    def _get(self, name: str, subject: object = "", **options: Any) -> Any:
        endpoint, segment = ENDPOINTS[name], _segment(str(subject))
        path = endpoint.path.format(id=segment, p=segment)
        return msgspec.convert(
            self._ask("GET", path, params=endpoint.write_query(options)), endpoint.reply
        )

    def _post(self, body: bytes) -> Any:
        headers = {"Content-Type": "text/plain"}
        return self._ask("POST", "/api/events?stamp=false", content=body, headers=headers)

    def _send(self, body: bytes, report: IngestReport, drops: Drops) -> None:
        """The store may still turn down lines that were well formed."""
        answer = self._post(body)
        dropped, rejected = answer.get("dropped", 0), len(answer["rejected"])
        rejected += answer.get("unlisted", 0)
        drops.count += dropped
        report.accepted -= dropped + rejected
        report.rejected += rejected
        for entry in answer["rejected"][: MOST_LINES - len(report.first_rejected)]:
            text = body.split(b"\n", entry["line"])[entry["line"] - 1].decode()
            reason = f"{entry['reason']} (in {text[:200]!r})"
            report.first_rejected.append(Rejected(self._url, entry["line"], reason, text))
        notes = (
            f"{self._url}: {note}" for note in answer.get("notes", [])[: -1 if dropped else None]
        )
        report.notes += [note for note in notes if note not in report.notes]

    def _log_rejected(self, rejected: Sequence[Rejected]) -> None:
        for start in range(0, len(rejected), MOST_LISTED):
            entries = [vars(entry) for entry in rejected[start : start + MOST_LISTED]]
            # A file's name need not be UTF-8.
            body = json.dumps(entries, ensure_ascii=False).encode(errors="replace")
            self._ask("POST", "/api/events", content=body, headers={"Content-Type": REJECTED_LINES})

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        try:
            reply = self._client.request(method, path, **request)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise CoterieError(
                f"no answer from {self._url}: {error}; check that `coterie serve` runs there"
            ) from None
        try:
            answer = reply.json()
            if reply.is_success:
                return answer
            cause = answer["error"]
        except (ValueError, KeyError, TypeError):
            raise CoterieError(
                f"{self._url} does not answer as a Coterie daemon (status {reply.status_code}); "
                "check the URL"
            ) from None
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            cause = f"{self._url} needs its key; set COTERIE_API_KEY to the daemon's"
        raise (UsageError if reply.status_code == httpx.codes.BAD_REQUEST else CoterieError)(cause)


def _segment(name: str) -> str:
    """Dots are encoded too, or the id `..` would be a step up the path."""
    return quote(name, safe="", errors="surrogateescape").replace(".", "%2E")


def _bodies(lines: StringArray) -> Iterator[bytes]:
    start = 0
    while start < len(lines.text):
        end = lines.offsets[np.searchsorted(lines.offsets, start + MOST_BODY_BYTES, "right") - 1]
        yield lines.text[start:end].tobytes()
        start = end
