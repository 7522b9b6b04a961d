"""What a new user runs into: interrupted and closed input, and names that were never stored."""

import os
import signal
import subprocess
import sys

import pytest

from coterie import Coterie, InputError


@pytest.mark.parametrize("name", ["zed", "42", "Zoë of the long name"])
def test_forgetting_a_name_that_was_only_rejected(tmp_path, name):
    with Coterie.open(tmp_path) as store:
        with pytest.warns(UserWarning, match="2 lines rejected"):
            store.ingest(f"rate\t{name}\nrate\tann\n".encode(), "events", refresh=False)
        store.add("forget", name)
    (kept,) = (tmp_path / "rejected.jsonl").read_text().splitlines()
    assert "ann" in kept


def test_closed_standard_input(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with Coterie.open(tmp_path) as store, pytest.raises(InputError, match="is closed"):
        store.ingest("-")


def test_an_interrupt_while_waiting_for_a_pipe_is_no_crash(tmp_path):
    script = (
        "import os, signal, sys, time, coterie\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def interrupt(*_): time.sleep(0.3); os.kill(os.getpid(), signal.SIGINT)\n"
        "coterie.Coterie.open(sys.argv[1]).ingest('-', progress=interrupt)"
    )
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb", 0) as feed:
        feed.write(b"friend ann bob\n")
        command = [sys.executable, "-c", script, tmp_path]
        done = subprocess.run(command, stdin=pipe, capture_output=True, text=True, timeout=300)
    assert done.returncode == -signal.SIGINT, done.stderr


def test_closed_standard_output(tmp_path):
    Coterie.open(tmp_path).close()
    command = ["sh", "-c", '"$0" -m coterie stats "$1" >&-', sys.executable, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
