"""The cache of compiled kernels: what makes it stale, and what it must survive."""

import os
import subprocess
import sys

import pytest

_KERNEL = """
from coterie.stream.runtime.jit import kernel
{imports}

@kernel
def scale(value):
    return value * {factor}
"""
_HOLD_RENAMES = """
def hold(draft, target):
    os.rename(draft, f"{draft}.held")
    print(f"{draft}.held", target)
os.replace = hold
"""


@pytest.fixture
def run(tmp_path):
    """Runs code beside the kernel `scale`, in a folder that passes for part of Coterie."""
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "__init__.py").touch()
    (tmp_path / "sample.py").write_text(_KERNEL.format(imports="", factor=2))
    opening = "import coterie, os; coterie.__path__.append('.'); from coterie.sample import scale\n"

    def run(code):
        command = [sys.executable, "-B", "-c", opening + code]
        environment = os.environ | {"COTERIE_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return run


def test_two_processes_that_save_at_once_keep_their_signatures_apart(run):
    first, second = (run(f"{_HOLD_RENAMES}scale({value})").splitlines() for value in (1, 1.5))
    for rename in [first[0], *second, *first[1:]]:
        os.replace(*rename.split())
    assert run("print(scale(1.25), scale(1), len(scale.stats.cache_hits))") == "2.5 2 2"


@pytest.mark.parametrize(
    ("imports", "factor"),
    [
        ("from coterie.deep.far import FACTOR", "FACTOR"),
        ("from coterie.deep import (\n    far,\n)", "far.FACTOR"),
        ("import coterie.deep.far as far", "far.FACTOR"),
    ],
)
def test_a_change_to_an_imported_module_is_compiled(run, tmp_path, imports, factor):
    (tmp_path / "sample.py").write_text(_KERNEL.format(imports=imports, factor=factor))
    for value in "23":
        (tmp_path / "deep" / "far.py").write_text(f"FACTOR = {value}")
        assert run("print(scale(1))") == value


def test_a_cache_that_cannot_be_written_or_was_cut_short_fails_no_call(run, tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert run(f"{no_room}print(scale(1))") == run("print(scale(1))") == "2"
    (saved,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    saved.write_bytes(b"")
    assert run("print(scale(1))") == "2"


def test_loading_a_kernel_imports_none_of_the_compilers_libraries(run, tmp_path):
    source = _KERNEL.format(imports="import numpy as np", factor="np.count_nonzero(np.ones(3))")
    (tmp_path / "sample.py").write_text(source)
    code = "import sys; print(scale(2), 'scipy.linalg' in sys.modules)"
    assert [run(code), run(code)] == ["6 True", "6 False"]


def test_a_kernel_is_kept_for_python_and_for_other_kernels_apart(run, tmp_path):
    caller = "\n@kernel\ndef {}(value):\n    return scale(value) + {}\n"
    with (tmp_path / "sample.py").open("a") as sample:
        sample.write(caller.format("first", 1) + caller.format("second", 2))
    assert run("print(coterie.sample.first(5))") == "11"
    assert run("print(scale(5), len(scale.stats.cache_hits))") == "10 0"
    assert run("print(coterie.sample.second(5), len(scale._callee.stats.cache_hits))") == "12 1"


_LOADED = "print(scale(1), len(scale.stats.cache_hits))"


def test_a_zeroed_block_is_compiled_again(run, tmp_path):
    run("scale(1)")
    (saved,) = (tmp_path / "cache").rglob("*.code")
    code = saved.read_bytes()
    start = code.index(b"\x7fELF") + 64 if b"\x7fELF" in code else len(code) // 2
    saved.write_bytes(code[:start] + bytes(512) + code[start + 512 :])
    assert [run(_LOADED), run(_LOADED)] == ["2 0", "2 1"]


def test_nothing_that_another_user_could_have_written_is_loaded(run, tmp_path):
    assert [run(f"os.umask(0); {_LOADED}"), run(_LOADED)] == ["2 0", "2 1"]
    (saved,) = (tmp_path / "cache").rglob("*.code")
    saved.chmod(0o664)
    assert run(_LOADED) == "2 0"
    if os.geteuid() == 0:
        os.chown(saved, 12345, -1)
        assert run(_LOADED) == "2 0"
    (tmp_path / "cache").chmod(0o777)
    assert [run(_LOADED), run(_LOADED)] == ["2 0", "2 1"]
    assert (tmp_path / "cache" / f"user-{os.geteuid()}").stat().st_mode & 0o777 == 0o700


def test_once_compiling_is_stopped_kernels_are_only_loaded(run):
    run("scale(1)")
    code = "import pytest; from coterie.stream.runtime import jit; jit.stop_compiling()\n"
    assert run(f"{code}pytest.raises(jit.CompilingStopped, scale, 1.5); {_LOADED}") == "2 1"
