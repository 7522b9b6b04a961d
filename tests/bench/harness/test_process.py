import sys

import pytest

from coterie.bench.harness.process import ProcessError, run_process


def python(program):
    return [sys.executable, "-c", program]


@pytest.fixture
def lines(tmp_path):
    path = tmp_path / "lines"
    path.write_bytes(b"more than a pipe holds\n" * 100_000)
    return path


def test_input_arrives_through_a_pipe_and_output_is_kept(lines, tmp_path):
    echo = "import sys; assert not sys.stdin.seekable(); sys.stdout.write(sys.stdin.read())"
    run_process(python(echo), piped=lines, output=tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == lines.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory_includes_children():
    child = python("import time; held = b'x' * 80_000_000; time.sleep(0.4)")
    cost = run_process(python(f"import subprocess; subprocess.run({child!r})"))
    assert 80e6 < cost.peak_bytes < 160e6


def test_failures_name_their_cause(lines, tmp_path):
    with pytest.raises(ProcessError, match="ended with 1: out of luck"):
        run_process(python("raise SystemExit('out of luck')"), piped=lines)
    with pytest.raises(ProcessError, match="cannot run"):
        run_process([tmp_path / "absent"])
