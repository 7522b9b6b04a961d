"""Real files and whole dumps reach the store and the partitioner as the right graph."""

import csv
import gzip
import io
import json
import math
import resource
import subprocess
import sys
from collections import defaultdict

import msgpack
import numpy as np
import pytest

from coterie import Coterie, InputError, partition_graph, score_partition
from coterie.stream.generators.foursquare import FoursquareDump

FRIENDS = [("source", "target", "weight"), ("zoë", "007", 1.5), ("007", "7", 2), ("a,b", "7", 1)]
RATINGS = [("user", "item", "rating", "time"), ("zoë", "1", 3.5, 60), ("7", "café", 4, 86400)]


def exported(folder, source, kind=None, **options):
    with Coterie.open(folder) as store:
        report = store.ingest(source, kind, refresh=False, **options)
        return sorted(b"".join(store.export()).decode().splitlines()), report


@pytest.mark.parametrize(
    ("path", "kind", "counts"),
    [
        ("snap/Email-Enron.txt.gz", None, (36692, 0, 183831, 0)),
        ("snap/CollegeMsg.txt.gz", None, (1899, 0, 13838, 0)),
        ("snap/email-Eu-core.txt", None, (1005, 0, 16064, 0)),
        ("other/out.foodweb-baydry", None, (128, 0, 2106, 0)),
        ("other/chesapeake.mtx", None, (39, 0, 170, 0)),
        ("other/hep-th.graph", None, (8361, 0, 15751, 0)),
        ("other/lesmis.graph", None, (77, 0, 254, 0)),
        ("filmtrust/trust.txt", "trust", (874, 0, 1309, 0)),
        ("filmtrust/ratings.txt", "rate", (1508, 2071, 0, 35494)),
        ("lastfm-2k/user_friends.dat", "friend", (1892, 0, 12717, 0)),
        ("lastfm-2k/user_artists.dat", "visit", (1892, 17632, 0, 92834)),
        ("ml-latest-small/ratings.csv", "rate", (610, 9724, 0, 100836)),
        ("ml-latest-small/movies.csv", "item", (0, 9742, 0, 0)),
        ("ml-latest-small", None, (610, 9742, 0, 100836)),
    ],
)
def test_published_files(data, tmp_path, path, kind, counts):
    path = data / "published" / path
    with Coterie.open(tmp_path) as store:
        report, stats = store.ingest(path, kind, refresh=False), store.stats()
    assert (stats.users, stats.items, stats.links, stats.ratings) == counts
    assert report.rejected == 0
    if path.suffix == ".graph":
        assert len(partition_graph(path.read_bytes(), 1).ids) == counts[0]  # by content alone
    elif path.is_file():
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        lines = report.stored + report.repeated + report.loops + report.comments
        assert lines == len(text.splitlines())


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def maps(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def psql(rows):
    header, *lines = (" | ".join(f"{cell!s:>9}" for cell in row) for row in rows)
    return "\n".join([header, "-----+-----", *lines, f"({len(lines)} rows)"])


WAYS = {
    "semicolons": lambda rows: saved(rows, delimiter=";"),
    "tabs": lambda rows: saved(rows, delimiter="\t"),
    "bars": lambda rows: saved(rows, delimiter="|"),
    "runs of spaces": lambda rows: saved(rows, delimiter="\t").replace("\t", "   "),
    "quotes": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda rows: "\ufeff" + saved(rows),
    "line feeds": lambda rows: saved(rows, lineterminator="\n"),
    "carriage returns": lambda rows: saved(rows, lineterminator="\r"),
    "empty rows": lambda rows: saved(rows, lineterminator="\n,,\n\n"),
    "a title": lambda rows: "Our town, as of May\n\n" + saved(rows),
    "capitals": lambda rows: saved([map(str.upper, rows[0]), *rows[1:]]),
    "another order": lambda rows: saved(row[::-1] for row in rows),
    "decimal commas": lambda rows: saved(rows, delimiter=";").replace(".", ","),
    "ISO times": lambda rows: saved(rows).replace("86400", "1970-01-02T01:00+01:00"),
    "psql": psql,
    "JSON Lines": lambda rows: "\n".join(map(json.dumps, maps(rows))),
    "JSON": lambda rows: json.dumps(maps(rows), indent=2),
    "msgpack": lambda rows: msgpack.packb(maps(rows)),
    "gzip": lambda rows: gzip.compress(saved(rows).encode()),
}
both_tables = pytest.mark.parametrize(("rows", "kind"), [(FRIENDS, "friend"), (RATINGS, "rate")])


@both_tables
@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_saving_gives_the_clean_export(tmp_path, rows, kind, way):
    clean, _ = exported(tmp_path / "clean", saved(rows).encode(), kind)
    content = WAYS[way](rows)
    content = content if isinstance(content, bytes) else content.encode()
    assert exported(tmp_path / "other", content, kind)[0] == clean
    assert sum(line.startswith(kind) for line in clean) == len(rows) - 1


@both_tables
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_or_refused(tmp_path, rows, kind, encoding):
    clean, _ = exported(tmp_path / "clean", saved(rows).encode(), kind)
    content = saved(rows).encode(encoding)
    assert exported(tmp_path / "named", content, kind, encoding=encoding)[0] == clean
    with pytest.raises(InputError, match="--encoding"):
        exported(tmp_path / "unnamed", content, kind)


def test_a_foursquare_dump_is_cleaned_as_a_naive_reader_would(tmp_path):
    tables, total = {}, 0
    for name, blocks in FoursquareDump(0.002).files().items():
        (tmp_path / name).write_bytes(text := b"".join(blocks))
        lines = text.decode().splitlines()
        tables[name[:-4]] = [[cell.strip() for cell in x.split("|")] for x in lines[2:-2]]
        total += len(lines)
    places = {venue: (float(x), float(y)) for venue, x, y in tables["venues"] if x}
    ratings = defaultdict(list)
    for user, venue, value in tables["ratings"]:
        if venue in places:
            ratings[user, venue].append(int(value))
    visits = [(row[1], row[2]) for row in tables["checkins"] if row[2] in places]
    kept = sum(map(len, ratings.values()))

    lines, report = exported(tmp_path / "store", tmp_path, format="foursquare")
    events = defaultdict(list)
    for word, *cells in map(str.split, lines):
        events[word].append(cells)
    assert {x[0]: (float(x[1]), float(x[2])) for x in events["place"]} == places
    means = {pair: math.ceil(sum(values) / len(values)) for pair, values in ratings.items()}
    assert {(x[0], x[1]): float(x[2]) for x in events["rate"]} == means
    assert {(x[0], x[1]) for x in events["visit"]} == set(visits)
    assert {frozenset(x[:2]) for x in events["friend"]} == {*map(frozenset, tables["socialgraph"])}
    assert report.removed == {
        "venues without coordinates": len(tables["venues"]) - len(places),
        "ratings of venues without coordinates": len(tables["ratings"]) - kept,
        "repeated ratings": kept - len(ratings),
        "check-ins at venues without coordinates": len(tables["checkins"]) - len(visits),
    }
    assert all(report.removed.values())
    assert report.accepted + report.comments + sum(report.removed.values()) == total
    assert (report.rejected, report.notes) == (0, [])
    assert (
        len(partition_graph(tmp_path, 2).ids)
        == len(tables["users"])
        > 4 * len({u for u, _ in means})
    )


def test_a_movielens_folder_and_its_dry_run(command, tmp_path):
    (tmp_path / "movies.dat").write_bytes(
        b"1::L\xe9on (1994)::A|B\n2::X (2000)::(no genres listed)\n"
    )
    store = tmp_path / "store"
    assert (
        "has no ratings.csv" in command("ingest", store, tmp_path, "--format", "movielens").stderr
    )
    (tmp_path / "ratings.dat").write_bytes(b"7::1::4::99\n7::2::x::99\n")
    done = command("ingest", store, tmp_path, "--dry-run", "--encoding", "latin-1")
    assert done.stdout.splitlines()[1:] == [
        "format: movielens",
        "columns: movies.dat (item title categories),ratings.dat (user item value time)",
        "holds: 3 events, 1 rejected",
        "item\t1\tLéon (1994)\tA|B",
        "item\t2\tX (2000)",
        "rate\t7\t1\t4\t99",
    ]
    assert "ratings.dat, line 2" in done.stderr
    assert (done.returncode, store.exists()) == (1, False)


def test_every_line_is_accounted_for(command, tmp_path):
    lines = "# note\nfrom,to\n1,2\n2,1\n\n3,3\n4\n"
    done = command("ingest", tmp_path, "-", "--no-refresh", stdin=lines)
    assert "1 stored, 1 repeated, 1 loop, 3 comments, 1 rejected" in done.stderr


@pytest.mark.parametrize(
    ("form", "content"),
    [
        ("metis", b"5 3 1\n2 1\n1 1 3 8\n2 8 4 1\n3 1\n\n"),
        ("mtx", b"%%MatrixMarket matrix coordinate real symmetric\n5 5 3\n2 1 1\n3 2 -8\n4 3 1\n"),
        ("konect", b"% sym posweighted\n% 3 5 5\n1 2 1\n2 3 8\n3 4 1\n"),
    ],
)
def test_weights_and_isolated_nodes_reach_the_partitioner(form, content):
    result = partition_graph(content, 2, imbalance=0.25, format=form)
    assert result.ids == list("12345")
    assert result.parts[1] == result.parts[2]
    assert score_partition(content, [0, 0, 1, 1, 1]).cut == pytest.approx(0.8)


def test_metis_node_weights_shape_the_parts(command, tmp_path):
    (path := tmp_path / "path.txt").write_text("5 4 10\n3 2\n1 1 3\n1 2 4\n1 3 5\n0 4\n")
    done = command("partition", path, "-k", 2, "--format", "metis", "--output-format", "metis")
    assert done.stdout.split() in (list("01111"), list("10000"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the heap")
@pytest.mark.parametrize(
    ("opening", "filler", "form", "cause"),
    [
        (b"", b"x", None, "longer than"),
        (b'{"type": "', b"x", None, "longer than"),
        (b"2 1\n", b"1 ", "metis", "longer than"),
        (b"\x81\xa4user\xdb\x40\x00\x00\x00", b"x", None, "larger than"),
        (b"", np.random.default_rng(0).bytes(4096), None, "binary"),
    ],
    ids=["text", "JSON", "METIS", "msgpack", "binary"],
)
def test_a_gigabyte_of_nonsense_is_refused_early_under_a_memory_cap(
    tmp_path, monkeypatch, opening, filler, form, cause
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves a buffer
    command = [sys.executable, "-m", "coterie", "ingest", tmp_path, "-"]
    command += ["--format", form] if form else []
    megabyte, sent = filler * ((1 << 20) // len(filler)), 0
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        resource.prlimit(child.pid, resource.RLIMIT_DATA, (600 << 20, 600 << 20))
        with pytest.raises(BrokenPipeError):
            child.stdin.write(opening)
            while sent < 1 << 30:
                sent += child.stdin.write(megabyte)
        message = child.stderr.read().decode()
    assert cause in message.splitlines()[-1]
    assert child.returncode == 1
    assert sent < 32 << 20
