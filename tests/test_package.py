"""The shape of the package: its wheel, its start-up and its examples."""

import doctest
import importlib
import importlib.util
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ["coterie", "stream", "partition", "recommend", "bench"]
SOURCES = {  # by their installed paths; `rglob` does not follow the links in `coterie`
    Path("coterie", *path.relative_to(ROOT).parts[folder == "coterie" :]): path
    for folder in FOLDERS
    for path in sorted((ROOT / folder).rglob("*"))
    if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
}
MODULES = {
    ".".join(installed.with_suffix("").parts).removesuffix(".__init__"): path
    for installed, path in SOURCES.items()
    if path.suffix == ".py"
}


def test_the_wheel_holds_every_source_file(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {Path(name) for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == SOURCES.keys()


@pytest.mark.parametrize("module", ["coterie.cli.main", "coterie.bench.cli.main"])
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
    [module for module, source in MODULES.items() if b">>>" in source.read_bytes()],
)
def test_examples_in_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(module), verbose=False).failed == 0
