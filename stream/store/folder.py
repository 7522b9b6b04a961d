"""A store's folder: its format, its checksums, and the lock that admits one writer.

LMDB holds a manifest and numbered segments. A segment is a sequence of values that never change:
the pages of a run, or the pieces of a column. The manifest says which segments are current.
Every value ends with a CRC-32 of its key and itself.
"""

import contextlib
import copy
import fcntl
import io
import os
import re
import struct
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import lmdb
import msgpack
import msgspec

from coterie.stream.errors import StoreError, UsageError
from coterie.stream.store.environment import (
    Environment,
    Reading,
    damaged_error,
    identify,
    lock_data,
    translate_errors,
)
from coterie.stream.store.locks import LockedFile
from coterie.stream.store.manifest import FORMAT, Manifest

MANIFEST = b"manifest"

_URL = re.compile(r"(https?|\w\w+(?=://)):/", re.IGNORECASE)  # a Path keeps one slash of the two
_ENCODER = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item())  # one of NumPy's
_DECODER = msgspec.msgpack.Decoder(Manifest)
_KEY = struct.Struct(">cQI")


def segment_key(segment: int, index: int) -> bytes:
    return _KEY.pack(b"s", segment, index)


def key_segment(key: bytes) -> int:
    return _KEY.unpack(key)[1]


def _checksum(key: bytes, value: bytes | memoryview) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(4)


def put_value(transaction: lmdb.Transaction, key: bytes, value: bytes | memoryview) -> None:
    transaction.put(key, b"".join((value, _checksum(key, value))))


def put_manifest(transaction: lmdb.Transaction, manifest: Manifest) -> None:
    put_value(transaction, MANIFEST, _ENCODER.encode(manifest))


@dataclass
class Pins:
    """The segments that views with no transaction still read. No commit overlaps a change."""

    by_view: dict[object, set[int]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Store:
    """An open store. Read it through a `View`, and change it through a `Writer`."""

    def __init__(self, path: str | os.PathLike[str], create: bool) -> None:
        if _URL.match(os.fspath(path)):
            raise UsageError(
                f"{path} is a URL; name a store's folder, or send a daemon HTTP requests"
            )
        self.path, self.pins = Path(path), Pins()
        self._folder = self.path.absolute()
        with self.translate_errors():
            self._check_folder(create)
        self.environment = Environment.open(self.path)
        # LMDB gives a value of this size pages of its own, which are aligned, and which stay where
        # they are for as long as the value is neither replaced nor deleted.
        self.least_page_bytes: int = self.environment.stat()["psize"] // 2 + 64
        try:
            with self.translate_errors():
                self._check_format()
            # Kernels trust pages, so each run that was here before is verified when first read.
            # Those that are written while the store is open come straight from memory.
            with self.environment.begin(buffers=True) as transaction:
                self.unverified = self.manifest(transaction).run_segments()
        except BaseException:
            self.close()
            raise

    @property
    def replaced(self) -> bool:
        """Whether its path has ceased to lead to the files that are open."""
        return identify(self._folder) != self.environment.identity

    def require_in_place(self) -> None:
        if self.replaced:
            raise StoreError(
                f"the store at {self.path} was moved, replaced or deleted while it was open; "
                "open it again, or restart the daemon"
            )

    def damaged(self, fault: str) -> StoreError:
        return damaged_error(self.path, fault)

    def value(self, transaction: Reading, key: bytes, verify: bool) -> bytes | memoryview:
        try:
            sealed = transaction.get(key)
        except lmdb.Error as error:
            raise self.damaged(str(error)) from error
        if sealed is None or len(sealed) < 20:
            raise self.damaged("part of it is missing")
        if verify and sealed[-4:] != _checksum(key, sealed[:-4]):
            raise self.damaged("part of it does not match its checksum")
        return sealed[:-4]

    def manifest(self, transaction: Reading) -> Manifest:
        return _DECODER.decode(self.value(transaction, MANIFEST, verify=True))

    def _check_folder(self, create: bool) -> None:
        if (data_file := self.path / "data.mdb").exists():
            if not create and not data_file.stat().st_size:
                raise self._cut_short()
            return
        if not create:
            raise StoreError(f"there is no store at {self.path}; `coterie ingest` creates one")
        if self.path.exists() and (
            not self.path.is_dir() or {*os.listdir(self.path)} - {"lock.mdb", "lost+found"}
        ):
            raise StoreError(f"{self.path} exists and is not a store; name a new or empty folder")
        self.path.mkdir(parents=True, exist_ok=True)

    def _check_format(self) -> None:
        environment = self.environment
        if environment.is_cut_short(self.path):
            raise self._cut_short()
        if environment.info()["last_txnid"] == 0:
            self._sync_names()
            with environment.writing() as transaction:
                if transaction.get(MANIFEST) is None:
                    put_manifest(transaction, Manifest())
        with environment.begin() as transaction:
            try:
                # Whatever follows the manifest's map is each format's own affair.
                packed = io.BytesIO(transaction.get(MANIFEST, b""))
                version = int(msgpack.Unpacker(packed).unpack()["format"])
            except (TypeError, ValueError, KeyError, msgpack.UnpackException):
                raise StoreError(f"{self.path} is not a Coterie store, or is damaged") from None
        if not 1 <= version <= FORMAT:
            remedy = "upgrade Coterie" if version > FORMAT else "ingest its events afresh"
            raise StoreError(
                f"the store at {self.path} has format {version}, and this Coterie reads formats "
                f"1 to {FORMAT}; {remedy}"
            )

    def _cut_short(self) -> StoreError:
        return StoreError(f"the store at {self.path} is cut short; restore it from a backup")

    def _sync_names(self) -> None:
        """A commit syncs the data file, but not its name, nor those of new folders above it."""
        sync_folder(self.path)
        for folder in self.path.resolve().parents:
            with contextlib.suppress(OSError):  # one that we may not read, or on another disk
                sync_folder(folder)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[lmdb.Transaction]:
        """A write transaction, durable when the block ends. Only the writer may begin one."""
        with self.translate_errors(), self.pins.lock, self.environment.writing() as transaction:
            yield transaction
        self.require_in_place()  # or what is acknowledged would be in no store

    def share(self) -> "Store":
        """Another handle, which must be closed too."""
        self.environment.share()
        return copy.copy(self)

    def lock_for_writing(self) -> LockedFile:
        """Take the writer's lock. Closing the returned file, or dying, releases it."""
        if self.environment.readonly:
            raise StoreError(
                f"the store at {self.path} is read-only; to change it, use a copy that you may "
                "write to"
            )
        fault = "already has a writer, or a reader through a read-only path"
        with self.translate_errors():
            return lock_data(
                self._folder, fcntl.LOCK_EX, f"{fault}; wait for it to finish, or stop it"
            )

    def translate_errors(self) -> contextlib.AbstractContextManager[None]:
        return translate_errors(self.path)

    def close(self) -> None:
        self.environment.close()


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
