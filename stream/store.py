"""A store's folder: its LMDB environment, its format, and the lock that admits one writer.

LMDB holds a manifest and numbered segments. A segment is a sequence of values that never change:
the pages of a run, or the pieces of a column. The manifest says which segments are current.
Every value ends with a CRC-32 of its key and itself.
"""

import contextlib
import copy
import fcntl
import io
import os
import struct
import threading
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

import lmdb
import msgpack

from coterie.stream.errors import StoreBusyError, StoreError
from coterie.stream.settings import Settings

FORMAT = 1
MANIFEST = b"manifest"
MAP_SIZE = 1 << 40  # address space only. The map is never resized, so addresses in it last.

_LOCK_BYTES = 1 << 17  # LMDB fits a reader into each 64 bytes of its lock file

_KEY = struct.Struct(">cQI")


def segment_key(segment: int, index: int) -> bytes:
    return _KEY.pack(b"s", segment, index)


def key_segment(key: bytes) -> int:
    return _KEY.unpack(key)[1]


def _checksum(key: bytes, value: bytes | memoryview) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(4)


def put_value(transaction: lmdb.Transaction, key: bytes, value: bytes | memoryview) -> None:
    transaction.put(key, b"".join((value, _checksum(key, value))))


def put_manifest(transaction: lmdb.Transaction, manifest: dict[str, Any]) -> None:
    put_value(transaction, MANIFEST, msgpack.packb(manifest))


def run_segments(manifest: dict[str, Any]) -> set[int]:
    return {run[0] for runs in manifest["tables"].values() for run in runs}


@dataclass
class Pins:
    """The segments that views with no transaction still read. No commit overlaps a change."""

    by_view: dict[object, set[int]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _Opened:
    environment: lmdb.Environment
    held: contextlib.ExitStack
    users: int = 0
    process: int = field(default_factory=os.getpid)


# LMDB allows a process to open a file once, under whatever path, so stores on one file share it.
_opened: dict[tuple[int, ...], _Opened] = {}
_opened_lock = threading.Lock()


class Store:
    """An open store. Read it through a `View`, and change it through a `Writer`."""

    def __init__(self, path: str | os.PathLike[str], create: bool) -> None:
        self.path = Path(path)
        self._data_file = self.path.resolve() / "data.mdb"
        with self.translate_errors():
            self._check_folder(create)
            with _opened_lock:
                known = _opened.get(self._identify()) if self._data_file.exists() else None
                opened = known or self._open()
                self._process = opened.process
                self.require_own_process()
                self._identity = self._identify()
                _opened.setdefault(self._identity, opened).users += 1
        environment = opened.environment
        self.environment, self.pins = environment, Pins()
        # LMDB gives a value of this size pages of its own, which are aligned, and which stay where
        # they are for as long as the value is neither replaced nor deleted.
        self.least_page_bytes: int = environment.stat()["psize"] // 2 + 64
        # Kernels trust pages, so each run that was here before is verified when first read.
        # Those that are written while the store is open come straight from memory.
        try:
            with self.translate_errors(), environment.begin(buffers=True) as transaction:
                self.unverified = run_segments(self.manifest(transaction))
        except BaseException:
            self.close()
            raise

    @property
    def inherited(self) -> bool:
        """Through a fork. Even closing it would then free the parent's slots in the lock file."""
        return self._process != os.getpid()

    def require_own_process(self) -> None:
        if self.inherited:
            raise StoreError(
                f"the store at {self.path} was open when this process was forked; close it before "
                "forking, or start processes with multiprocessing's spawn method"
            )

    def damaged(self, fault: str) -> StoreError:
        return StoreError(
            f"the store at {self.path} is damaged ({fault}); restore it from a backup"
        )

    def value(self, transaction: lmdb.Transaction, key: bytes, verify: bool) -> bytes | memoryview:
        try:
            sealed = transaction.get(key)
        except lmdb.Error as error:
            raise self.damaged(str(error)) from error
        if sealed is None or len(sealed) < 20:
            raise self.damaged("part of it is missing")
        if verify and sealed[-4:] != _checksum(key, sealed[:-4]):
            raise self.damaged("part of it does not match its checksum")
        return sealed[:-4]

    def manifest(self, transaction: lmdb.Transaction) -> dict[str, Any]:
        return msgpack.unpackb(self.value(transaction, MANIFEST, verify=True))

    def _check_folder(self, create: bool) -> None:
        if self._data_file.exists():
            if not create and not self._data_file.stat().st_size:
                raise self._cut_short()
            return
        if not create:
            raise StoreError(f"there is no store at {self.path}; `coterie ingest` creates one")
        if self.path.exists() and (
            not self.path.is_dir() or {*os.listdir(self.path)} - {"lock.mdb", "lost+found"}
        ):
            raise StoreError(f"{self.path} exists and is not a store; name a new or empty folder")
        self.path.mkdir(parents=True, exist_ok=True)

    def _identify(self) -> tuple[int, ...]:
        status = self._data_file.stat()
        return status.st_dev, status.st_ino

    def _open(self) -> _Opened:
        lock_file = self._data_file.with_name("lock.mdb")
        registers = _may_write(lock_file)
        with contextlib.ExitStack() as held:
            if registers:
                # LMDB would map a sparse file, and a full disk would then kill us with SIGBUS.
                with lock_file.open("ab") as slots:
                    slots.write(bytes(max(0, _LOCK_BYTES - slots.tell())))
            else:
                # A writer would reuse the pages under a reader that it does not know of.
                fault = "has a writer, and to read beside one needs permission to write to lock.mdb"
                held.enter_context(self._lock("rb", fcntl.LOCK_SH, f"{fault}; or read a backup"))
            environment = lmdb.open(
                str(self.path),
                map_size=MAP_SIZE,
                max_spare_txns=0,
                mode=0o666,
                lock=registers,
                readonly=not (registers and _may_write(self._data_file)),
            )
            held.callback(environment.close)
            environment.reader_check()
            self._check_format(environment)
            return _Opened(environment, held.pop_all())

    def _check_format(self, environment: lmdb.Environment) -> None:
        # Reading past the end of a truncated file would kill the process with SIGBUS.
        if self._missing_bytes(environment) > 0:
            raise self._cut_short()
        if environment.info()["last_txnid"] == 0:
            manifest = {
                "format": FORMAT,
                "settings": asdict(Settings()),
                "next_segment": 0,
                "tables": {},  # name: [segment, pages, entries, longest row], newest first
                "columns": {},  # name: [segment, pieces, length, bytes stored]
                "facts": {},
            }
            with environment.begin(write=True) as transaction:
                if transaction.get(MANIFEST) is None:
                    put_manifest(transaction, manifest)
        with environment.begin() as transaction:
            try:
                # Whatever follows the manifest's map is each format's own affair.
                packed = io.BytesIO(transaction.get(MANIFEST, b""))
                version = int(msgpack.Unpacker(packed).unpack()["format"])
            except (TypeError, ValueError, KeyError, msgpack.UnpackException):
                raise StoreError(f"{self.path} is not a Coterie store, or is damaged") from None
        if version != FORMAT:
            remedy = "upgrade Coterie" if version > FORMAT else "ingest its events afresh"
            raise StoreError(
                f"the store at {self.path} has format {version}, and this Coterie reads format "
                f"{FORMAT}; {remedy}"
            )

    def _cut_short(self) -> StoreError:
        return StoreError(f"the store at {self.path} is cut short; restore it from a backup")

    def _missing_bytes(self, environment: lmdb.Environment) -> int:
        used = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
        return used - os.stat(self._data_file).st_size

    @contextlib.contextmanager
    def transaction(self) -> Iterator[lmdb.Transaction]:
        """A write transaction, durable when the block ends. Only the writer may begin one."""
        with self.translate_errors():
            # A reader that was killed would keep every page freed from then on out of use.
            self.environment.reader_check()
            with self.pins.lock, self.environment.begin(write=True) as transaction:
                yield transaction
            # LMDB does not write last pages that it took and freed again, and the file would then
            # look cut short.
            if (missing := self._missing_bytes(self.environment)) > 0:
                with self._data_file.open("ab", buffering=0) as data:
                    data.truncate(data.tell() + missing)
                    os.fsync(data.fileno())

    def share(self) -> "Store":
        """Another handle, which must be closed too."""
        with _opened_lock:
            _opened[self._identity].users += 1
        return copy.copy(self)

    def lock_for_writing(self) -> IO[bytes]:
        """Take the writer's lock. Closing the returned file, or dying, releases it."""
        if self.environment.flags()["readonly"]:
            raise StoreError(
                f"the store at {self.path} is read-only; to change it, use a copy that you may "
                "write to"
            )
        fault = "already has a writer, or a reader through a read-only path"
        with self.translate_errors():
            return self._lock("r+b", fcntl.LOCK_EX, f"{fault}; wait for it to finish, or stop it")

    def _lock(self, mode: str, operation: int, fault: str) -> IO[bytes]:
        lock = self._data_file.open(mode)
        try:
            fcntl.flock(lock, operation | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise StoreBusyError(f"the store at {self.path} {fault}") from None
        return lock

    @contextlib.contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError) as error:
            raise self.damaged(str(error)) from error
        except lmdb.MemoryError as error:
            raise StoreError(
                f"cannot map the store at {self.path}: {error}. Each open store reserves 1 TiB of "
                "addresses, though no memory; lift `ulimit -v`, or close other stores"
            ) from error
        except lmdb.LockError as error:
            raise StoreBusyError(
                f"the store at {self.path} is open in another container, by a process with the "
                "same id; let the containers share their process ids, or ask a daemon by its URL"
            ) from error
        except (lmdb.Error, OSError) as error:
            raise StoreError(
                f"cannot use the store at {self.path}: {error}. "
                "Check its permissions and that the disk has room"
            ) from error

    def close(self) -> None:
        with _opened_lock:
            opened = _opened[self._identity]
            opened.users -= 1
            if not opened.users:
                _opened.pop(self._identity).held.close()


def _may_write(file: Path) -> bool:
    return os.access(file if file.exists() else file.parent, os.W_OK)
