"""A store's folder: its LMDB environment, its format, and the lock that admits one writer.

LMDB holds a manifest and numbered segments. A segment is a sequence of values that never change:
the pages of a run, or the pieces of a column. The manifest says which segments are current.
"""

import contextlib
import fcntl
import os
import struct
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import lmdb
import msgpack

from coterie.stream.errors import StoreBusyError, StoreError
from coterie.stream.settings import Settings

FORMAT = 1
MANIFEST = b"manifest"
MAP_SIZE = 1 << 40  # address space only. The map is never resized, so addresses in it last.

# LMDB allows one environment a process, so stores on one folder share it.
_environments: dict[tuple[int, Path], tuple[lmdb.Environment, int]] = {}
_environments_lock = threading.Lock()

_KEY = struct.Struct(">cQI")


def segment_key(segment: int, index: int) -> bytes:
    return _KEY.pack(b"s", segment, index)


def key_segment(key: bytes) -> int:
    return _KEY.unpack(key)[1]


def decode_manifest(packed: bytes | memoryview) -> dict[str, Any]:
    return msgpack.unpackb(packed)


class Store:
    """An open store. Read it through a `View`, and change it through a `Writer`."""

    def __init__(self, path: str | os.PathLike[str], create: bool) -> None:
        self.path = Path(path)
        self._identity = os.getpid(), self.path.resolve()
        self._data_file = self.path.resolve() / "data.mdb"
        with self.translate_errors():
            self._check_folder(create)
            with _environments_lock:
                environment, users = _environments.get(self._identity) or (self._open(), 0)
                _environments[self._identity] = environment, users + 1
        self.environment = environment
        # LMDB gives a value of this size pages of its own, which are aligned, and which stay where
        # they are for as long as the value is neither replaced nor deleted.
        self.least_page_bytes: int = environment.stat()["psize"] // 2 + 64

    def _check_folder(self, create: bool) -> None:
        if self._data_file.exists():
            return
        if not create:
            raise StoreError(f"there is no store at {self.path}; `coterie ingest` creates one")
        if self.path.exists() and (
            not self.path.is_dir() or {*os.listdir(self.path)} - {"lock.mdb", "lost+found"}
        ):
            raise StoreError(f"{self.path} exists and is not a store; name a new or empty folder")
        self.path.mkdir(parents=True, exist_ok=True)

    def _open(self) -> lmdb.Environment:
        environment = lmdb.open(
            str(self.path), map_size=MAP_SIZE, max_readers=1024, max_spare_txns=0, mode=0o666
        )
        try:
            self._check_format(environment)
        except BaseException:
            environment.close()
            raise
        environment.reader_check()
        return environment

    def _check_format(self, environment: lmdb.Environment) -> None:
        # Reading past the end of a truncated file would kill the process with SIGBUS.
        if self._missing_bytes(environment) > 0:
            raise StoreError(f"the store at {self.path} is cut short; restore it from a backup")
        if environment.stat()["entries"] == 0:
            manifest = {
                "format": FORMAT,
                "settings": asdict(Settings()),
                "next_segment": 0,
                "tables": {},  # name: [segment, pages, entries, longest row], newest first
                "columns": {},  # name: [segment, pieces, length, bytes stored]
                "facts": {},
            }
            with environment.begin(write=True) as transaction:
                transaction.put(MANIFEST, msgpack.packb(manifest), overwrite=False)
        with environment.begin() as transaction:
            try:
                version = decode_manifest(transaction.get(MANIFEST, b""))["format"]
            except (TypeError, ValueError, KeyError):
                raise StoreError(f"{self.path} is not a Coterie store, or is damaged") from None
        if version != FORMAT:
            raise StoreError(
                f"the store at {self.path} has format {version}, and this Coterie reads format "
                f"{FORMAT}; upgrade Coterie"
            )

    def _missing_bytes(self, environment: lmdb.Environment) -> int:
        used = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
        return used - os.stat(self._data_file).st_size

    @contextlib.contextmanager
    def transaction(self) -> Iterator[lmdb.Transaction]:
        """A write transaction, durable when the block ends. Only the writer may begin one."""
        with self.translate_errors():
            with self.environment.begin(write=True) as transaction:
                yield transaction
            # LMDB does not write last pages that it took and freed again, and the file would then
            # look cut short.
            if (missing := self._missing_bytes(self.environment)) > 0:
                with self._data_file.open("ab", buffering=0) as data:
                    data.truncate(data.tell() + missing)
                    os.fsync(data.fileno())

    def share(self) -> "Store":
        """Another handle, which must be closed too."""
        return Store(self._identity[1], create=False)

    def lock_for_writing(self) -> IO[bytes]:
        """Take the writer's lock. Closing the returned file, or dying, releases it."""
        with self.translate_errors():
            lock = open(self.path / "writer.lock", "wb")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise StoreBusyError(
                f"the store at {self.path} already has a writer; wait for it to finish, or stop it"
            ) from None
        return lock

    @contextlib.contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError) as error:
            raise StoreError(
                f"the store at {self.path} is damaged ({error}); restore it from a backup"
            ) from error
        except (lmdb.Error, OSError) as error:
            raise StoreError(
                f"cannot use the store at {self.path}: {error}. "
                "Check its permissions and that the disk has room"
            ) from error

    def close(self) -> None:
        with _environments_lock:
            environment, users = _environments.pop(self._identity)
            if users > 1:
                _environments[self._identity] = environment, users - 1
            else:
                environment.close()
