"""Ranges of a file, read one after another, are the file."""

import gzip

import pytest

from coterie.stream.events.interner import Vocabulary
from coterie.stream.parse.batches import gather_batches
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.readers.byte_ranges import divide
from coterie.stream.readers.read import ReadOptions, read_batches

PAIRS = [(node, node * 7 % 101 + 200) for node in range(100)]


def rows(pattern):
    return "".join(pattern.format(*pair) for pair in PAIRS).encode()


FILES = {
    "plain.txt": (rows("{} {}\n").rstrip(), True),
    "commented.txt": (b"# a long preamble\n" * 200 + b"from\tto\n" + rows("{}\t{}\n"), True),
    "header.csv": (b"\xef\xbb\xbfweight,source,target\r\n" + rows('2,"a,{}",b{}\r\n'), True),
    "events.txt": (rows("friend u{} u{} 3\n"), True),
    "returns.txt": (rows("{} {}\r"), False),
    "colons.dat": (rows("{}::{}\n"), False),
    "packed.gz": (gzip.compress(rows("{} {}\n")), False),
    "lines.jsonl": (rows('{{"type": "friend", "user": {}, "other": {}}}\n'), False),
}


def edges(batches, vocabulary):
    found = []
    for batch in batches:
        assert not batch.rejected
        name = vocabulary.users.names.at
        found += [
            (name(a), name(b), weight) for a, b, weight in zip(*batch.events[1:4], strict=True)
        ]
    return found


@pytest.mark.parametrize("readers", [1, 3, 500])
@pytest.mark.parametrize("name", FILES)
def test_ranges_hold_every_edge_once_and_in_order(tmp_path, name, readers):
    (content, divisible), path, options = FILES[name], tmp_path / name, ReadOptions()
    path.write_bytes(content)
    shares, found = divide([str(path)] * 2, readers, options), []
    ranges = [lines for share in shares for lines in share]
    for lines in ranges:
        vocabulary = Vocabulary()
        batches = gather_batches(lines.chunks(options, ReadStats()), vocabulary, name, 64)
        found += edges(batches, vocabulary)
        assert lines.lines_above() == len(content[: lines.start].splitlines())
    whole = edges(read_batches(path, vocabulary := Vocabulary()), vocabulary)
    assert len(whole) == len(PAIRS) and found == whole * 2
    assert len(shares) == readers and (len(ranges) > 2) == (divisible and readers > 1)
