"""Compiled kernels on disk, in a file for each signature.

Numba's own cache does not suit kernels that many processes share. It checks only a kernel's own
source file, so a caller would keep an old callee from another. It numbers its files through an
index with no lock, so two processes can leave one signature's code under another's name. And it
fails the call when the disk is full. Here a file's name says all that its code depends on.
"""

import contextlib
import copy
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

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
        try:
            parts = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):  # absent, or cut short by a power cut
            return None
        return compiler.CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that only this process has
            return
        # Loading a callee's environment imports its module, and one without constants is not read.
        *parts, environments = compiled._reduce()
        parts.append(tuple(environment for environment in environments if environment.consts))
        path = self._path(signature, compiled.codegen)
        draft = path.with_suffix(f".{os.urandom(6).hex()}")
        with contextlib.suppress(OSError):  # then the next run compiles too
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(serialize.dumps(parts))
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version_info[:2], sys.abiflags, numba.__version__, np.__version__
        line = self._function.__code__.co_firstlineno
        key = _digest(repr((line, signature, codegen.magic_tuple(), versions)))
        return _root() / self._folder / f"{self._name}-{key}.code"


@functools.cache
def _root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("COTERIE_CACHE") or Path(base, "coterie"))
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
