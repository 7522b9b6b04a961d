"""The decorators that compile every kernel, and the folder that caches the machine code.

Numba checks only a kernel's own file before it reuses cached code, so a caller would keep an old
callee from another file. Each module's cache folder is therefore named by a hash of its source and
of every Coterie module that it imports, directly or not.
"""

import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event, types

Result = TypeVar("Result")
Function = Callable[..., Result]  # Numba checks the arguments, and takes integers of any width

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from coterie\.((?:stream|partition|recommend|bench)\.\w+) import", re.M)


class _CompileNotice(event.Listener):
    """Says once why a run is slow."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("coterie."):
            self.told = True
            logging.getLogger("coterie").info("Compiling for this machine; later runs skip this.")

    def on_end(self, _: event.Event) -> None:
        """Nothing more to say."""


event.register("numba:compile", _CompileNotice())


@functools.cache
def _fingerprint(path: Path) -> str:
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for module in _IMPORT.findall(source):
        digest.update(_fingerprint(_ROOT / f"{module.decode().replace('.', '/')}.py").encode())
    return digest.hexdigest()[:16]


@functools.cache
def _cache_root() -> Path | None:
    """The cache folder, or None when it cannot be written: then every run compiles."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("COTERIE_CACHE") or Path(base, "coterie"))
    root /= "checked" if numba.config.BOUNDSCHECK else "kernels"
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return root if os.access(root, os.W_OK) else None


def _widened(kind: Any) -> Any:
    if isinstance(kind, types.Integer) and kind != types.uint64:
        return types.int64
    return types.unliteral(kind) if isinstance(kind, types.BooleanLiteral) else kind


def _compile(function: Function[Result], *, cache: bool, **options: Any) -> Function[Result]:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # Numba would compile a kernel anew for each constant and each width of integer passed to it.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(tuple(map(_widened, given)), named)
    root = _cache_root()
    if cache and root is not None:
        source = Path(function.__code__.co_filename)
        previous = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(root / f"{source.stem}-{_fingerprint(source)}")
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous
    return compiled


def kernel(function: Function[Result]) -> Function[Result]:
    """Compile a function that may allocate and return arrays."""
    return _compile(function, cache=True, _nrt=True)


def hot(function: Function[Result]) -> Function[Result]:
    """Compile a function that only reads and fills its arguments.

    It cannot allocate, and so counts no references: it compiles sooner and its loops run faster.
    For that reason it must not return an array, even in a tuple, unless `borrow` made it.
    """
    return _compile(function, cache=True, _nrt=False)


def inline(function: Function[Result]) -> Function[Result]:
    """Compile a small step into the kernels that call it, under the same rules as `hot`."""
    return _compile(function, cache=False, _nrt=False, forceinline=True)
