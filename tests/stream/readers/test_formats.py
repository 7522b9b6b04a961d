"""Published formats are recognised, and read as their publishers mean them."""

import gzip
import io
import os
import threading
import time
from unittest.mock import patch

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from coterie.stream.errors import UsageError
from coterie.stream.parse import blocks

BANNER = b"%%MatrixMarket matrix coordinate "
CUTS = st.lists(st.integers(0, 200), max_size=20)


def pairs(reading):
    assert reading.error == ""
    return [event for event in reading.events if event[0] not in ("user", "item")]


@given(
    st.dictionaries(st.frozensets(st.integers(1, 8), min_size=2, max_size=2), st.integers(1, 9)),
    st.sampled_from(["", "0", "1", "001", "10", "011", "100", "111", "11 2"]),
    st.sampled_from(["\n", "\r\n", " \n% note\n"]),
    CUTS,
)
def test_metis_graphs(read, weights, fmt, line_end, cuts):
    sized, weighted, edge_weighted = map(int, fmt.partition(" ")[0].zfill(3))
    lines, expected = ["% made up", f"9 {len(weights)} {fmt}"], []
    for node in range(1, 10):
        words = [77] * sized + [node + 1, 5][: weighted + (" " in fmt)]
        for edge, weight in weights.items():
            if node in edge:
                (other,) = edge - {node}
                words += [other, weight][: 1 + edge_weighted]
                expected.append(("friend", str(node), str(other), weight if edge_weighted else 1))
        lines.append(" ".join(map(str, words)))
    data = "".join(line + line_end for line in lines).encode()
    with patch.object(blocks, "_FULL_BLOCK", 1):
        reading = read(data, format="metis", cuts=cuts)
    assert (pairs(reading), reading.users) == (expected, list("123456789"))
    assert reading.stats.comments == len(data.splitlines()) - 9
    if weighted:
        assert reading.stats.node_weights.tolist() == list(range(2, 11))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"3 2\n2\n1 3\n", "cut short"),
        (b"2 1\n2 1\n1 1\n", "header is wrong"),
        (b"2 1\n1\n0\n", "line 3: names a node outside"),
        (b"2 1 1\n2\n1\n", "line 2: lacks a weight"),
        (b"1 2\n2 3\n3 1\n", "--format table"),
        (b"ann bob\n", "--format table"),
        (b"2 1\n\x00\x00\x00\n", "binary"),
    ],
)
def test_a_broken_metis_graph_gives_no_event(read, tmp_path, content, cause):
    (tmp_path / "a.graph").write_bytes(content)
    reading = read(tmp_path / "a.graph")
    assert cause in reading.error
    assert reading.events == []


def test_metis_is_told_from_edges_without_its_name(read):
    assert read(b"4 2\n2\n1 3\n2\n\n").stats.format == "metis"
    assert read(b"3 3\n2 3\n1 3\n1 2\n").stats.format == "metis"
    assert read(b"2 2\n1 2\n2 1\n").stats.format == "table"
    assert read(b"9 2\n1 2 5\n3 4\n").stats.format == "table"


@pytest.mark.parametrize("nodes", [5, 199, 200, 30_000])
def test_a_metis_ring_is_no_list_of_edges(read, nodes):
    lines = [f"{(node - 1) % nodes + 1} {(node + 1) % nodes + 1}\n" for node in range(nodes)]
    reading = read(f"{nodes} {nodes}\n{''.join(lines)}".encode())
    assert (reading.stats.format, len(pairs(reading))) == ("metis", 2 * nodes)
    assert read("".join(lines).encode()).stats.format == "table"


def test_what_could_be_metis_or_edges_is_refused(read):
    lines = [f"{(node + 500) % 1001 + 1} {(node + 501) % 1001 + 1}\n" for node in range(1001)]
    data = f"1001 1001\n{''.join(lines)}".encode()
    refused = read(data)
    assert ("--format metis or --format table" in refused.error, refused.events) == (True, [])
    assert [len(pairs(read(data, format=name))) for name in ("metis", "table")] == [2002, 1002]


def test_metis_through_a_slow_pipe_is_never_edges_in_silence(read):
    reading, writing = os.pipe()

    def trickle():
        with open(writing, "wb", 0) as feed:
            feed.write(b"3 2\n")
            time.sleep(0.3)
            feed.write(b"2\n1 3\n2\n")

    threading.Thread(target=trickle).start()
    with open(reading, "rb") as pipe:
        result = read(pipe)
    assert result.stats.format == "metis" or "--format metis" in result.error


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("kind", [None, "trust", "rate"])
def test_matrices_agree_with_scipy(read, symmetry, kind):
    matrix = sparse.random_array((12, 12), density=0.1, rng=1).toarray() * np.linspace(-1e9, 1, 12)
    matrix = sparse.coo_array(matrix + matrix.T)
    scipy.io.mmwrite(file := io.BytesIO(), matrix, symmetry=symmetry, precision=17)
    reading = read(gzip.compress(file.getvalue()), kind=kind)
    found = np.zeros((12, 12))
    for _, row, column, value in pairs(reading):
        found[int(row) - 1, int(column) - 1] = value
    expected = matrix.toarray()
    if kind is None:
        found, expected = np.maximum(found, found.T), np.abs(expected)
    assert (found == expected).all()
    assert reading.users == [str(number) for number in range(1, 13)]


def test_odd_matrices(read):
    reading = read(BANNER[1:] + b"real general\n%\n\n3 3 5\n1 2 .785\n2 3 0\n0 1 1\n1 4 1\n1 x 1\n")
    assert pairs(reading) == [("friend", "1", "2", 0.785)]
    assert [bad.line for bad in reading.rejected] == [7, 8, 9]
    assert reading.stats.removed == {"zero entries": 1}
    assert pairs(read(BANNER + b"complex hermitian\n2 2 1\n2 1 3 -4\n")) == [
        ("friend", "2", "1", 5)
    ]
    assert pairs(read(BANNER + b"pattern general\n1 2 1\n1 1\n")) == [("visit", "1", "1")]
    assert "promises 2 entries" in read(BANNER + b"pattern general\n2 2 2\n1 2\n").error
    assert "rows, columns and entries" in read(BANNER + b"pattern general\n1 2\n").error
    assert "limit" in read(BANNER + b"pattern general\n9999999999 9999999999 0\n").error
    assert "dense" in read(b"%%MatrixMarket matrix array real general\n1 1\n1\n").error


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"% sym unweighted\n1 2 1 99\n", [("friend", "1", "2", 1)]),
        (b"% asym posweighted\n% 1 3 3\n1 2  2.5\n", [("friend", "1", "2", 2.5)]),
        (b"% asym signed\n1 2 -1\n", [("trust", "1", "2", -1)]),
        (b"% sym signed\n1 2 -1\n", [("trust", "1", "2", -1), ("trust", "2", "1", -1)]),
        (
            b"% sym dynamic\n1 2 +1 5\n2 1 -1 6\n7 8 -1 7\n",
            [("friend", "1", "2", 1), ("unfriend", "2", "1")],
        ),
        (b"% bip unweighted\n1 1\n", [("visit", "1", "1")]),
        (b"\n% bip\n1 1 9\n", [("visit", "1", "1")]),
        (b"% bip weighted\n1\t1\t4\t99\n", [("rate", "1", "1", 4, 99)]),
        (b"% bip dynamic\n1 1 +1 5\n1 1 -1 6\n", [("visit", "1", "1", 5), ("unrate", "1", "1")]),
        (b"1::10::4.5::99\n", [("rate", "1", "10", 4.5, 99)]),
        (b"1::2\n3::4\n", [("friend", "1", "2", 1), ("friend", "3", "4", 1)]),
        (b"2001::1,2001::2\n", [("friend", "2001::1", "2001::2", 1)]),
        (
            b"0\t1970-01-01T00:01:00Z\t30.2\t-97.7\t22\n",
            [("place", "22", 30.2, -97.7), ("visit", "0", "22", 60)],
        ),
    ],
)
def test_what_the_content_shows(read, content, expected):
    reading = read(content)
    assert (pairs(reading), reading.rejected) == (expected, [])


def test_konect_counts_and_sides(read):
    reading = read(b"% sym unweighted\n% 2 3 3\n2 1\n")
    assert reading.users == ["1", "2", "3"]
    assert "promises 2 entries" in reading.notes[0]
    with pytest.raises(UsageError, match="two different sets"):
        read(b"% bip unweighted\n1 1\n", kind="friend")


@pytest.mark.parametrize(
    ("name", "content", "kind", "expected"),
    [
        ("u.data", b"1\t2\t3\t99\n", None, ("rate", "1", "2", 3, 99)),
        ("u1.base", b"1\t2\t3\t99\n", "visit", ("visit", "1", "2", 99)),
        (
            "u.item",
            b"1|Up (2009)|x||y|0|1|1" + b"|0" * 16,
            "item",
            ("item", "1", "Up (2009)", "Action|Adventure"),
        ),
        (
            "movies.dat",
            b'1::"M": A, B (1931)::A|B\n',
            None,
            ("item", "1", '"M": A, B (1931)', "A|B"),
        ),
        ("movie-ratings.txt", b"1,2,9,9,5,1970-01-02\n", "rate", ("rate", "1", "2", 5, 86400)),
        (
            "a.item",
            b"item_id:token\tmovie_title:token_seq\tyear:token\n01\tUp\t2009\n",
            "item",
            ("item", "01", "Up"),
        ),
    ],
)
def test_what_the_name_shows(read, tmp_path, name, content, kind, expected):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name, kind=kind).events == [expected]


@given(CUTS)
def test_psql_ends_at_its_footer(read, cuts):
    table = b' id | title\n----+------\n  1 | "A (2 rows)\n  2 |\n'
    with patch.object(blocks, "_FULL_BLOCK", 1):
        reading = read(table + b"(2 rows)\n\n3 | other\n", kind="item", cuts=cuts)
    assert reading.events == [("item", "1", '"A (2 rows)'), ("item", "2", None)]
    assert (reading.notes, reading.stats.comments) == ([], 5)
    assert "no footer" in read(table, kind="item").notes[0]
    assert "second table" in read((table + b"(2 rows)\n") * 2, kind="item").error


@settings(max_examples=300)
@given(
    st.sampled_from(
        [
            b"3 2\n",
            b"3 2 111\n",
            BANNER + b"real symmetric\n3 3 2\n",
            b"% bip dynamic\n",
            b"a|b\n--+--\n",
        ]
    ),
    st.lists(st.sampled_from([*b"\n\n\r  112303-.%|(\x00\xff"])),
    CUTS,
)
def test_any_bytes_below_a_header_read_alike_however_they_are_split(read, header, body, cuts):
    form, data = "metis" if header[:1] == b"3" else None, header + bytes(body)
    whole = read(data, format=form)
    with patch.object(blocks, "_FULL_BLOCK", 1):
        split = read(data, format=form, cuts=cuts)
    assert bool(split.error) == bool(whole.error)
    assert whole.error or (split.events, split.rejected) == (whole.events, whole.rejected)


def test_parquet(read, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    users, items = [f"é{n % 7}" for n in range(40_000)], [2**62 + n for n in range(40_000)]
    table = pyarrow.table({"rating": [2.5] * 40_000, "item": [*items[:-1], None], "user": users})
    parquet.write_table(table, path := tmp_path / "ratings")
    for source in (path, gzip.compress(path.read_bytes(), 1)):
        reading = read(source, kind="rate")
        assert reading.events == [("rate", users[n], str(items[n]), 2.5) for n in range(39_999)]
        assert [bad.line for bad in reading.rejected] == [40_000]
    assert "Parquet" in read(path.read_bytes()[:-20], kind="rate").error


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_text_columns_with_gaps_take_no_python_per_row(read, library):
    module = pytest.importorskip(library)
    columns = {"source": ["x", "007", None, "é", ""], "target": ["y", "b", "c", "d", "e"]}
    frame = (module.table if library == "pyarrow" else module.DataFrame)(columns)[1:]
    with patch("coterie.stream.parse.cells.CellWriter.put", side_effect=AssertionError):
        reading = read(frame)
    assert reading.events == [("friend", "007", "b", 1), ("friend", "é", "d", 1)]
    assert [bad.line for bad in reading.rejected] == [2, 4]
