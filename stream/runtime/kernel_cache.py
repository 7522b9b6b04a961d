"""Compiled kernels on disk, in a file for each signature.

Numba's own cache does not suit kernels that many processes share. It checks only a kernel's own
source file, so a caller would keep an old callee from another. It numbers its files through an
index with no lock, so two processes can leave one signature's code under another's name. And it
fails the call when the disk is full. Here a file's name says all that its code depends on.

Loading a file runs it, so one is loaded only if it is whole and no other user could have made it.
"""

import contextlib
import copy
import functools
import hashlib
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from coterie.stream.runtime.drafts import drafted

# Imports at the top level, which have all run by the time that a kernel below them is defined.
_IMPORT = re.compile(r"\n(?:from|import) (coterie\b[\w.]*)(?: import (\([^)]*|.*))?")


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        # Now, since the sources may be replaced while this process runs.
        self._folder = f"{function.__module__}-{_fingerprint(function.__module__)}"
        self._function, self._name = function, function.__name__

    def for_callee(self) -> "KernelCache":
        """For the same function compiled for other kernels, which Python cannot call."""
        twin = copy.copy(self)
        twin._name += "-callee"
        return twin

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache refreshes the whole context here, which imports all that a compiler needs,
        # SciPy included. Compiled code needs only the runtime, and compiling refreshes for itself.
        rtsys.initialize(context)
        code = _read(self._path(signature, context.codegen()))
        return compiler.CompileResult._rebuild(context, *pickle.loads(code)) if code else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that only this process has
            return
        # Loading a callee's environment imports its module, and one without constants is not read.
        *parts, environments = compiled._reduce()
        parts.append(tuple(environment for environment in environments if environment.consts))
        with contextlib.suppress(OSError):  # then the next run compiles too
            _write(self._path(signature, compiled.codegen), serialize.dumps(parts))

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version_info[:2], sys.abiflags, numba.__version__, np.__version__
        line = self._function.__code__.co_firstlineno
        key = _digest(repr((line, signature, codegen.magic_tuple(), versions)))
        return _root() / self._folder / f"{self._name}-{key}.code"


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError), open(path, "rb", opener=_open_in_place) as file:
        if _is_trusted(os.fstat(file.fileno())):
            checksum, code = file.read(4), file.read()
            if checksum == _checksum(path, code):
                return code
    return None


def _write(path: Path, code: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path) as draft, open(draft, "xb", opener=_open_in_place) as file:
        file.write(_checksum(path, code) + code)


def _open_in_place(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)


def _checksum(path: Path, code: bytes) -> bytes:
    """Of the name too, so that one kernel's file cannot pass for another's."""
    return zlib.crc32(code, zlib.crc32(f"{path.parent.name}/{path.name}".encode())).to_bytes(4)


def _is_trusted(status: os.stat_result) -> bool:
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022


@functools.cache
def _root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("COTERIE_CACHE") or Path(base, "coterie"))
    with contextlib.suppress(OSError):
        root.mkdir(0o755, parents=True, exist_ok=True)
        if not _is_trusted(root.stat()):  # its users would replace each other's files
            root /= f"user-{os.geteuid()}"
            root.mkdir(0o700, exist_ok=True)
    return root / ("checked" if numba.config.BOUNDSCHECK else "kernels")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of every Coterie module that it imports, directly or not."""
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read_module(name)
            waiting += imported
    return _digest(repr(sorted(digests.items())))


@functools.cache
def _read_module(name: str) -> tuple[str, list[str]]:
    source = Path(str(sys.modules[name].__file__)).read_text("utf-8")
    named = []
    for module, members in _IMPORT.findall(f"\n{source}"):
        named += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    return _digest(source), [module for module in named if module in sys.modules]
