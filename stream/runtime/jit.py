"""The decorators that compile every kernel."""

import functools
import logging
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import event, types
from numba.core.registry import CPUDispatcher

from coterie.stream.runtime.kernel_cache import KernelCache

Result = TypeVar("Result")
Function = Callable[..., Result]  # Numba checks the arguments, and takes integers of any width

_log = logging.getLogger("coterie")


class CompilingStopped(Exception):
    """No `CoterieError`, since those are taken for faults of the input."""


class _Compiling(event.Listener):
    """Counts the compiler's runs, says once why they are slow, and ends them at a deadline."""

    count, deadline = 0, math.inf

    def on_start(self, started: event.Event) -> None:
        if time.monotonic() >= self.deadline:
            raise CompilingStopped("the process was stopped while it was compiling")
        dispatcher = started.data.get("dispatcher")
        if dispatcher and dispatcher.py_func.__module__.startswith("coterie."):
            if not self.count:
                _log.info("Compiling for this machine; later runs skip this.")
            self.count += 1

    def on_end(self, _: event.Event) -> None:
        """Nothing more to say."""


_compiling = _Compiling()
event.register("numba:compile", _compiling)
event.register("numba:run_pass", _compiling)


def compiled_count() -> int:
    """How many kernels this process has begun to compile, rather than load."""
    return _compiling.count


def stop_compiling(after: float = 0) -> None:
    """In so many seconds, any thread that compiles gets `CompilingStopped`. Loading goes on."""
    _compiling.deadline = min(_compiling.deadline, time.monotonic() + after)


def _widened(kind: Any) -> Any:
    if isinstance(kind, types.Integer) and kind != types.uint64:
        return types.int64
    return types.unliteral(kind) if isinstance(kind, types.BooleanLiteral) else kind


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it."""

    def get_call_template(self, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Numba would compile it anew for each constant and each width of integer passed to it."""
        return super().get_call_template(tuple(map(_widened, given)), named)


class _Entry(CPUDispatcher):
    """A kernel as Python calls it."""

    @functools.cached_property
    def _callee(self) -> _Callee:
        """A twin without the code that unpacks Python's arguments, which is slow to compile."""
        options = self.targetoptions | {"no_cpython_wrapper": True}
        callee = _Callee(self.py_func, targetoptions=options)
        if isinstance(self._cache, KernelCache):
            callee._cache = self._cache.for_callee()
        return callee

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


def _compile(function: Function[Result], *, cache: bool, **options: Any) -> Function[Result]:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    entry = _Entry(function, targetoptions=options)
    if cache:
        entry._cache = KernelCache(function)
    return entry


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
