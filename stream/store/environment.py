"""A store's LMDB environment. A process may open a file only once, so its stores share that."""

import contextlib
import fcntl
import mmap
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import lmdb

from coterie.stream.errors import StoreBusyError, StoreError
from coterie.stream.store.locks import LockedFile, closed_error

_MOST_GROWTH = 1 << 40  # of a file while it is open. The map is never resized, so addresses last.
_LOCK_BYTES = 1 << 17  # LMDB fits a reader into each 64 bytes of its lock file

_opened: dict[tuple[int, int] | None, "Environment"] = {}  # by data file, under whatever path
_opened_lock = threading.RLock()  # a view may be collected while its thread holds this


class Environment:
    """The map stays in place until its last store is closed and its last reading has ended."""

    def __init__(self, path: Path) -> None:
        self.path, self.inherited = path, False
        self._stores = 0
        self._readings: set[int] = set()
        lock_file = path / "lock.mdb"
        registers = _may_write(lock_file)
        self.readonly = not (registers and _may_write(path / "data.mdb"))
        with contextlib.ExitStack() as held:
            if registers:
                # LMDB would map a sparse file, and a full disk would then kill us with SIGBUS.
                with lock_file.open("ab") as slots:
                    slots.write(bytes(max(0, _LOCK_BYTES - slots.tell())))
                table = held.enter_context(LockedFile(lock_file, "rb"))
                # LMDB takes the slots of a dead process with our id for ours. Closing frees them.
                self._map(lock=True).close()
            else:
                # A writer would reuse the pages under a reader that it does not know of.
                fault = "has a writer, and to read beside one needs permission to write to lock.mdb"
                held.enter_context(lock_data(path, fcntl.LOCK_SH, f"{fault}; or read a backup"))
            self._lmdb: Any = held.enter_context(self._map(lock=registers))
            if registers:
                # By these, others know that the table is in use, and that our readers are alive.
                table.keep_record_lock(0)
                table.keep_record_lock(os.getpid())
            self._lmdb.reader_check()
            self._data = held.enter_context(
                (path / "data.mdb").open("rb" if self.readonly else "r+b", buffering=0)
            )
            self.identity = identify(path)
            self._held = held.pop_all()

    @classmethod
    def open(cls, path: Path) -> "Environment":
        """Each call must be matched by a `close`, and so must each `share`."""
        with _opened_lock, translate_errors(path):
            environment = _opened.get(identify(path)[0]) or cls(path)
            environment.require_own_process()
            environment._stores += 1
            return _opened.setdefault(environment.identity[0], environment)

    def share(self) -> None:
        with _opened_lock:
            if not self._stores:
                raise closed_error()
            self._stores += 1

    def close(self) -> None:
        with _opened_lock:
            self._stores -= 1
            self._unmap_if_unused()

    def require_own_process(self) -> None:
        if self.inherited:
            raise StoreError(
                f"the store at {self.path} was open when this process was forked; close it before "
                "forking, or start processes with multiprocessing's spawn method"
            )

    def begin(self, buffers: bool = False) -> "Reading":
        return Reading(self, buffers)

    @contextlib.contextmanager
    def writing(self) -> Iterator[lmdb.Transaction]:
        # A reader that was killed would keep every page freed from then on out of use.
        self._lmdb.reader_check()
        with self._lmdb.begin(write=True) as transaction:
            yield transaction
        # LMDB does not write last pages that it took and freed again. A file of the full length
        # spares the next to open it the search for whether anything is missing.
        if self._is_short():
            self._data.truncate(self._length())

    def info(self) -> Any:
        try:
            return self._lmdb.info()
        except lmdb.Error:
            raise closed_error() from None

    def stat(self) -> Any:
        return self._lmdb.stat()

    def is_cut_short(self, path: Path) -> bool:
        """Reading a page past the end of the file would kill the process with SIGBUS."""
        if not self._is_short():
            return False
        from lmdb.verify import VerifyError, verify

        with contextlib.suppress(VerifyError):
            if not verify(str(path)):  # no faults, so only free pages are missing
                return False
        return self._is_short()  # a writer may have moved on under the search

    def _length(self) -> int:
        return (self.info()["last_pgno"] + 1) * self.stat()["psize"]

    def _is_short(self) -> bool:
        return self._length() > os.fstat(self._data.fileno()).st_size

    def _map(self, lock: bool) -> lmdb.Environment:
        data_file = self.path / "data.mdb"
        size = data_file.stat().st_size if data_file.exists() else 0
        options: dict[str, Any] = {"lock": lock, "readonly": self.readonly, "mode": 0o666}
        return lmdb.open(
            str(self.path), map_size=size + _spare_addresses(), max_spare_txns=0, **options
        )

    def _unmap_if_unused(self) -> None:
        with _opened_lock:
            unused = not (self._stores or self._readings or self.inherited)
            if unused and _opened.get(self.identity[0]) is self:
                del _opened[self.identity[0]]
                self._held.close()


class Reading:
    """A read transaction. Every query begins one, so it takes no lock while a store is open."""

    __slots__ = ("_environment", "_transaction", "get", "id")

    def __init__(self, environment: Environment, buffers: bool) -> None:
        self._environment = environment
        self._transaction: Any = None
        environment._readings.add(id(self))  # first, so that a `close` sees it or is seen
        try:
            if not environment._stores:
                raise closed_error()
            self._transaction = transaction = environment._lmdb.begin(None, None, False, buffers)
        except BaseException:
            self.abort()
            with translate_errors(environment.path):
                raise
        self.get, self.id = transaction.get, transaction.id

    def __enter__(self) -> Self:
        return self

    def cursor(self) -> lmdb.Cursor:
        return self._transaction.cursor()

    def abort(self, *_: object) -> None:
        environment = self._environment
        if self._transaction is not None and not environment.inherited:  # or it is the parent's
            self._transaction.abort()
        environment._readings.discard(id(self))
        if not environment._stores:
            environment._unmap_if_unused()

    __exit__ = __del__ = abort


def identify(folder: Path) -> tuple[tuple[int, int] | None, ...]:
    """Which files now have the names of the data file and the lock file."""
    return _inode(f"{folder}/data.mdb"), _inode(f"{folder}/lock.mdb")


def _inode(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def lock_data(folder: Path, operation: int, fault: str) -> LockedFile:
    lock = LockedFile(folder / "data.mdb", "rb" if operation == fcntl.LOCK_SH else "r+b")
    try:
        lock.lock(operation)
    except BlockingIOError:
        lock.close()
        raise StoreBusyError(f"the store at {folder} {fault}") from None
    return lock


def damaged_error(path: Path, fault: str) -> StoreError:
    return StoreError(f"the store at {path} is damaged ({fault}); restore it from a backup")


@contextlib.contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError) as error:
        raise damaged_error(path, str(error)) from error
    except (lmdb.MemoryError, lmdb.MapFullError, lmdb.MapResizedError) as error:
        raise StoreError(
            f"the store at {path} needs more addresses than this process could reserve; "
            "lift `ulimit -v` or close other stores, and open it again"
        ) from error
    except lmdb.ReadersFullError as error:
        raise StoreBusyError(
            f"the store at {path} has as many readers as it can take, about 2,000; "
            "finish or close iterators such as those of `export` and `recommend_all`"
        ) from error
    except lmdb.LockError as error:
        raise StoreBusyError(
            f"the store at {path} is open in another container, by a process with the "
            "same id; let the containers share their process ids, or ask a daemon by its URL"
        ) from error
    except (lmdb.Error, OSError) as error:
        raise StoreError(
            f"cannot use the store at {path}: {error}. "
            "Check its permissions and that the disk has room"
        ) from error


def _spare_addresses() -> int:
    """At most half of what the system would give, which leaves some for the heap and others."""
    size = _MOST_GROWTH
    while size > 1 << 20:
        with contextlib.suppress(OSError), mmap.mmap(-1, 2 * size, mmap.MAP_PRIVATE, prot=0):
            break
        size //= 2
    return size


def _may_write(file: Path) -> bool:
    return os.access(file if file.exists() else file.parent, os.W_OK)


def _after_fork() -> None:
    global _opened_lock
    _opened_lock = threading.RLock()  # its holder may have been another thread
    for environment in _opened.values():
        environment.inherited = True


os.register_at_fork(after_in_child=_after_fork)
