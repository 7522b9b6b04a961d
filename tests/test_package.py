"""The shape of the package: its imports, its wheel, its start-up and its examples."""

import ast
import doctest
import graphlib
import importlib
import importlib.util
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FLOORS = ["stream", "partition", "recommend", "app", "bench"]  # each may import those before it
SOURCES = [
    path.relative_to(ROOT)
    for floor in FLOORS
    for path in sorted((ROOT / floor).rglob("*"))
    if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
]


def installed_path(source):
    return Path("coterie", *source.parts[source.parts[0] == "app" :])


def module_name(source):
    return ".".join(installed_path(source).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(source): source for source in SOURCES if source.suffix == ".py"}


def imports_of(module):
    """The modules of ours that one imports, also inside functions."""
    source = MODULES[module]
    package = ".".join(installed_path(source).parent.parts)
    found = set()
    for node in ast.walk(ast.parse((ROOT / source).read_bytes())):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            found.update(name if name in MODULES else base for name in names)
    return found & MODULES.keys()


def test_imports_run_one_way():
    floor = {module: FLOORS.index(source.parts[0]) for module, source in MODULES.items()}
    upward = [
        (module, imported)
        for module in MODULES
        for imported in imports_of(module)
        if floor[imported] > floor[module]
    ]
    assert upward == []


def test_imports_have_no_cycle():
    order = graphlib.TopologicalSorter({module: imports_of(module) for module in MODULES})
    assert set(order.static_order()) == set(MODULES)


def test_the_wheel_holds_every_source_file(tmp_path):
    for floor in FLOORS:
        shutil.copytree(ROOT / floor, tmp_path / floor)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {Path(name) for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == set(map(installed_path, SOURCES))


@pytest.mark.parametrize("module", ["coterie.cli", "coterie.bench.cli"])
def test_help_loads_no_numba(module, tmp_path):
    program = f"from {module} import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, "--help"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Usage" in result.stdout
    assert "typer" in loaded
    assert "numba" not in loaded


@pytest.mark.parametrize(
    "module",
    [module for module, source in MODULES.items() if b">>>" in (ROOT / source).read_bytes()],
)
def test_examples_in_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(module), verbose=False).failed == 0
