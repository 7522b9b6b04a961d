"""Settings and fixtures for every test."""

import contextlib
import io
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from coterie.cli.main import app
from coterie.output.console import telling_errors

# No deadline, because an example may be the first to call a kernel and so compile it.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real data sets, which are not part of the repository."""
    folder = os.environ.get("COTERIE_DATA")
    if not folder:
        pytest.skip("set COTERIE_DATA to the folder of real data sets")
    return Path(folder)


@pytest.fixture
def command(tmp_path):
    """`command(*arguments, stdin="")` runs `coterie` in `tmp_path`, and answers as a process would.

    It stays in this one, since a new process takes seconds to load its kernels.
    """

    def run(*arguments, stdin=""):
        given, out, err = (
            io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", write_through=True)
            for text in (stdin, "", "")
        )
        with (
            contextlib.chdir(tmp_path),
            patch.multiple(sys, stdin=given, stdout=out, stderr=err),
            pytest.raises(SystemExit) as ended,
            telling_errors(),
        ):
            app(list(map(str, arguments)))
        printed = (stream.buffer.getvalue().decode() for stream in (out, err))
        return subprocess.CompletedProcess(arguments, ended.value.code, *printed)

    return run


@pytest.fixture(scope="session")
def isolated(tmp_path_factory):
    """`isolated(script, *arguments)` runs Python where loopback is the only network.

    Dask's processes must run nowhere else. The script must succeed, and its output is returned.
    Spawned workers do not run it again. Every process that it starts ends with it.
    """
    pytest.importorskip("distributed")
    enter = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    enter += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if subprocess.run(["env", *enter, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace")

    def run(script, *arguments, timeout=600):
        command = [*enter, sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        folder = tmp_path_factory.mktemp("isolated")
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
