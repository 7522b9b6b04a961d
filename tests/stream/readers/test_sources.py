"""Files, compression, encodings, pipes, and inputs that must be refused."""

import bz2
import gzip
import lzma
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from coterie.stream.events.interner import Vocabulary
from coterie.stream.parse import blocks
from coterie.stream.readers.read import read_batches

PAIRS = "".join(f"{n} {n * 7919 % 100_003}\n" for n in range(100_000)).encode()


@pytest.mark.parametrize("module", [gzip, bz2, lzma, blocks.zstd])
def test_compressed_files(read, tmp_path, module):
    path = tmp_path / "edges"
    path.write_bytes(module.compress(b"1 2\n") + module.compress(b"3 4\n"))
    assert read(path).users == ["1", "2", "3", "4"]


def test_a_truncated_file_gives_its_whole_lines_and_then_an_error(read):
    reading = read(gzip.compress(PAIRS, 1)[:-5000])
    assert "truncated" in reading.error
    assert len(reading.events) > 90_000
    assert reading.events == read(PAIRS).events[: len(reading.events)]


def test_unreadable_paths(read, tmp_path):
    assert "No such file" in read(tmp_path / "absent").error
    assert "folder" in read(tmp_path).error


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_other_encodings_must_be_named(read, encoding):
    data = "ann,zoë\nbob,ann\n".encode(encoding)
    assert "--encoding" in read(data).error
    assert read(data, encoding=encoding, cuts=[13]).users == ["ann", "zoë", "bob"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize(
    "text",
    [
        "source,target\n1,2\n",
        '{"user": 1, "other": 2}\n',
        '[{"user": 1, "other": 2}]',
        "% sym unweighted\n1 2\n",
        "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n",
        "2 1\n2\n1\n",
    ],
)
def test_any_text_may_open_with_a_byte_order_mark(read, text, encoding):
    data = f"\ufeff{text}".encode(encoding)
    for content in (data, gzip.compress(data[:1]) + gzip.compress(data[1:])):
        reading = read(content, encoding=encoding)
        assert (reading.users, reading.rejected, reading.error) == (["1", "2"], [], "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.graphml", b"1 2\n", "markup"),
        ("a.tar.gz", b"1 2\n", "archive"),
        ("a", b"PK\x03\x04", "spreadsheet"),
        ("a", b"<!DOCTYPE html>\n", "web page"),
        ("a", bytes(range(256)), "binary"),
        ("a", b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "binary"),
        pytest.param("a", b"x" * (3 << 20), "longer", id="long line"),
    ],
)
def test_other_formats_are_refused(read, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    reading = read(tmp_path / name)
    assert cause in reading.error
    assert reading.events == []


@pytest.mark.parametrize("content", [b"", b"\n\n", b"# nothing\n", b"source,target\n"])
def test_empty_inputs(read, content):
    reading = read(content)
    assert (reading.events, reading.rejected, reading.error) == ([], [], "")


@pytest.mark.parametrize("word", [b"", b"friend "])
def test_a_trickle_is_handed_over_line_by_line(word):
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, ThreadPoolExecutor(1) as pool, open(writing, "wb", 0) as feed:
        batches = read_batches(pipe, Vocabulary())
        for sent, users in [(word + b"1 2\r", "12"), (b"\n" + word + b"3 4\n" + word + b"5", "34")]:
            feed.write(sent)
            assert pool.submit(next, batches).result(120).new_users.tolist() == list(users)
        feed.write(b"5 6\n?")
        feed.close()
        (last,) = batches
    assert last.new_users.tolist() == ["55", "6"]
    assert [rejected.line for rejected in last.rejected] == [4]


def test_a_first_event_with_a_column_name_in_it_does_not_wait():
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, ThreadPoolExecutor(1) as pool, open(writing, "wb", 0) as feed:
        feed.write(b"friend first cat\n")
        batch = pool.submit(next, read_batches(pipe, Vocabulary())).result(120)
    assert batch.new_users.tolist() == ["first", "cat"]


def test_a_pipe_that_keeps_up_fills_its_batches(read, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_WAIT", 60)  # so that a busy machine is no slow pipe
    copy = "import sys; sys.stdout.buffer.write(b'1 2\\n' * 100_000)"
    with subprocess.Popen([sys.executable, "-c", copy], stdout=subprocess.PIPE) as process:
        monkeypatch.setattr(sys, "stdin", type("Input", (), {"buffer": process.stdout}))
        assert read("-", 60_000).sizes == [60_000, 40_000]


def test_the_thread_count_changes_nothing(read, monkeypatch):
    readings = []
    for threads in ("1", "3"):
        monkeypatch.setenv("COTERIE_THREADS", threads)
        readings.append(read(PAIRS + b"bad\n" + PAIRS, 77_777))
    assert readings[0] == readings[1]
    assert readings[0].rejected[0].line == 100_001
