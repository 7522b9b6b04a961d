"""One test for each kind of fault that users report in other partitioners and recommenders.

A daemon's side of bad messages and of replays is in `test_kafka.py`, and the popular list and hubs
are tested at size in `tests/recommend`.
"""

import math
import os
import resource
import signal
import subprocess
import sys
import tracemalloc
import uuid

import numpy as np
import pytest
from scipy import sparse

from coterie import Coterie, InputError, StoreError, partition_graph

RING = [(n, (n + 1) % 40) for n in range(40)]


def ids(picks):
    return [pick.id for pick in picks]


def traced_peak(work):
    work()  # so that loading kernels is not counted
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path / "town") as opened:
        yield opened


def test_any_id_works_and_memory_follows_their_number():
    names = ["9223372036854775808", "999999999999999999", "007", "7", str(uuid.UUID(int=5)), "-1"]
    edges = "".join(f"{names[0]} {name}\n" for name in names[1:]).encode()
    assert partition_graph(edges, 2).ids == names
    assert traced_peak(lambda: partition_graph(edges, 2)) < 64 << 20


def test_repeats_one_way_edges_and_loops_are_counted(command, store):
    lines = "1 2\n2 1\n1 2\n2 3\n4 4\n"
    report = store.ingest(lines.encode())
    assert (report.stored, report.repeated, report.loops, store.stats().links) == (2, 2, 1, 2)
    told = command("partition", "-", "-k", 2, stdin=lines).stderr
    assert "Read 2 edges, not counting 2 repeated, reversed or withdrawn links, 1 loop." in told
    mirrored = command("partition", "-", "-k", 2, "--format", "metis", stdin="3 2\n2\n1 3\n2\n")
    assert "of 2 edges cut" in mirrored.stderr and "repeated" not in mirrored.stderr


@pytest.mark.parametrize("size", [1e-300, 0.25, 2.0**31, 1e307])
def test_any_weight_works_and_negative_entries_count_by_size(size):
    values = np.array([-8, 1, 8]) * size
    result = partition_graph(sparse.coo_array((values, ([0, 1, 2], [1, 2, 3])), (4, 4)), 2)
    assert result.cut == pytest.approx(1 / 17)


def test_there_are_exactly_k_parts():
    for k in (1, 17, 40):
        assert set(partition_graph(RING, k).parts) == set(range(k))
    assert set(partition_graph(sparse.csr_array((5, 5)), 3).parts) == {0, 1, 2}
    with pytest.raises(InputError, match="lower k"):
        partition_graph(RING, 41)


def test_an_error_has_a_status_and_leaves_no_output(command, tmp_path):
    done = command("partition", "-", "-k", 2, "-o", tmp_path / "parts", stdin="1 2\n2 3\n4\n")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "line 3" in done.stderr


def test_the_hash_seed_changes_nothing():
    lines = "".join(f'{{"source": "member-{a}", "target": "member-{b}"}}\n' for a, b in RING)
    program = [sys.executable, "-m", "coterie", "partition", "-", "-k", "3"]
    first, second = (
        subprocess.check_output(program, input=lines, text=True, env=os.environ | seed)
        for seed in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    )
    assert first == second != ""


def test_statistics_do_not_load_the_graph(store, monkeypatch):
    monkeypatch.setenv("COTERIE_THREADS", "1")  # each thread has a buffer
    random, peaks = np.random.default_rng(0), []
    for count in (1_200_000, 600_000):  # the first fills the buffer of a pass
        store.ingest(random.integers(5000, size=(count, 2)), refresh=False)
        peaks.append(traced_peak(store.stats))
    assert peaks[1] - peaks[0] < 600_000  # under a byte for each new link


def test_caps_never_let_the_seen_or_the_known_through(store):
    events = [("visit", user, item) for user in ("ann", "bob", "cy") for item in range(3000)]
    events += [("friend", "ann", n) for n in range(3000)] + [
        ("friend", n, n + 1) for n in range(3000)
    ]
    store.ingest([*events, ("visit", "di", "rare")], refresh=False)
    assert ids(store.recommend("ann")) == ["rare"]
    assert set(ids(store.people("ann"))) == {"3000", "bob", "cy", "di"}


def test_filters_give_exactly_n_in_stable_pages(store):
    store.ingest([("item", n, "Title", "odd" if n % 2 else "even") for n in range(60)])
    store.ingest([("friend", "ann", "bob")] + [("visit", "bob", n) for n in range(0, 60, 2)])
    pages = [ids(store.recommend("ann", 7, offset=at, category="odd")) for at in (0, 7)]
    assert pages[0] + pages[1] == ids(store.recommend("ann", 14, category="odd"))
    assert [int(item) % 2 for item in pages[0] + pages[1]] == [1] * 14


def test_new_users_and_items_count_at_once(store):
    store.ingest([("rate", user, "old", 5) for user in "abc"] + [("user", "bob")])
    store.add("rate", "bob", "fresh", 5)
    assert ids(store.recommend("new", 1)) == ["old"]
    store.add("friend", "new", "bob")
    assert ids(store.recommend("new", 1)) == ["fresh"]


@pytest.mark.parametrize("removal", [("forget", "bob"), ("block", "ann", "bob")])
def test_the_deleted_and_the_blocked_go_at_once_and_stay_gone(tmp_path, removal):
    def named(store):
        reasons = [x.user for pick in store.recommend("ann", explain="all") for x in pick.because]
        return {*reasons, *ids(store.people("ann"))}

    with Coterie.open(tmp_path) as store:
        store.ingest(b"friend ann cy\nfriend cy bob\ntrust ann bob\nrate bob cafe 5\n")
        assert "bob" in named(store)
        store.add(*removal)
        assert "bob" not in named(store)
    with Coterie.open(tmp_path) as store:
        assert "bob" not in named(store)


def test_a_bad_message_is_set_aside_and_the_rest_goes_on(store):
    with pytest.warns(UserWarning, match="line 2"):
        report = store.ingest(b'{"type":"user","user":1}\n{"type":\x00\n{"type":"user","user":2}')
    assert store.stats().users == 2
    assert "well-formed" in report.rejected_log.read_text()


def test_a_replay_changes_nothing(store):
    events = b"friend a b 2\nvisit a x\nvisit a x\nrate b x 3\nunfriend a b\ntrust a b\n"
    store.ingest(events)
    before = b"".join(store.export()), store.stats().ratings, store.stats().links
    store.ingest(events)
    assert (b"".join(store.export()), store.stats().ratings, store.stats().links) == before


def test_scores_are_finite_and_shrunk(store):
    events = [("rate", user, item, 4) for user in range(9) for item in ("a", "b")]
    store.ingest([*events, ("rate", "solo", "c", 4), ("rate", "solo", "d", 4)])
    assert all(math.isfinite(pick.score) for pick in store.recommend("solo", 2))
    assert 0 < store.similar("c")[0].score < store.similar("a")[0].score < 1


def test_an_empty_trust_file_is_warned_of(command, tmp_path):
    done = command("ingest", tmp_path, "-", "--kind", "trust", "--no-refresh", stdin="from,to\n")
    assert "0 stored, 1 comment\n" in done.stderr
    assert "warning: standard input holds no events" in done.stderr


def test_a_store_grows_and_a_full_disk_refuses_writes_and_keeps_serving(store):
    store.ingest([("friend", "ann", "bob"), ("rate", "bob", "cafe", 5)])
    edges = np.random.default_rng(0).integers(50_000, size=(300_000, 2))
    assert ids(store.recommend("ann")) == ["cafe"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, limits[1]))
    try:
        with pytest.raises(StoreError):
            store.ingest(edges, refresh=False)
        assert (ids(store.recommend("ann")), store.stats().links) == (["cafe"], 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    store.ingest(edges, refresh=False)
    assert store.stats().links > 299_000
