"""A forgotten user stays forgotten, and nothing of them is left in live data."""

import io
import json
import stat

import pytest

from coterie import Coterie, InputWarning, partition_graph
from coterie.stream.store.schema import WORDS

pytestmark = pytest.mark.filterwarnings("ignore::coterie.InputWarning")
LOG = b"friend ann bob\nblock bob ann\nrate ann cafe 5\nvisit bob zoo\n"


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path / "store") as opened:
        yield opened


def exported(store):
    return b"".join(store.export())


def logged(store):
    lines = (store.path / "rejected.jsonl").read_text().splitlines()
    return [json.loads(line)["text"] for line in lines]


def test_a_replay_does_not_bring_a_user_back(store):
    store.ingest(LOG + b"forget ann\n")
    before = exported(store)
    with pytest.warns(InputWarning, match=r"dropped 4 events \(lines 1, 2, 3, 5\)"):
        report = store.ingest(LOG + b"friend ann newcomer\n")
    assert (report.dropped, report.accepted, report.rejected) == (4, 1, 0)
    with pytest.warns(InputWarning, match="dropped 1 event about"):
        store.add("visit", "ann", "new place")
    assert exported(store) == before and b"ann" not in before
    assert not (store.path / "rejected.jsonl").exists()


def test_a_forget_that_overtakes_its_users_events_holds(store):
    store.add("forget", 7)
    report = store.ingest(b"1 2\n7 1\n2 7\n")
    assert (report.dropped, store.stats().users) == (2, 2)
    assert "lines 2, 3" in report.notes[0]


def test_unforget_takes_effect_in_its_place_in_the_stream(store):
    lines = ["visit ann a", "forget ann", "visit ann b", "unforget ann", "visit ann c"]
    assert store.ingest("\n".join(lines).encode()).dropped == 1
    assert exported(store) == b"user\tann\nitem\ta\nitem\tc\nvisit\tann\tc\n"


def test_marks_outlive_reopening_and_go_with_exports_backups_and_shards(tmp_path, store):
    store.ingest(LOG + b"forget ann\nforget cat\nunforget cat\n")
    store.backup(tmp_path / "backup")
    (shard,) = store.split(1, tmp_path / "shards")
    with Coterie.open(tmp_path / "copy") as copy:
        copy.ingest(exported(store))
    store.close()
    for folder in (tmp_path / "store", tmp_path / "backup", shard, tmp_path / "copy"):
        with Coterie.open(folder) as other:
            assert other.ingest(b"user ann\nuser cat\n").dropped == 1
            assert other.stats().users == 2
            other.check()


def test_those_whom_a_shard_lacks_are_not_marked(tmp_path):
    with Coterie.open(tmp_path / "store", max_cluster_size=2) as store:
        store.ingest(b"friend a b\nfriend c d\nuser-has a secret-of-a\nuser-has c secret-of-c\n")
        shards = store.split(2, tmp_path / "shards")
    for folder in shards:
        data = (folder / "data.mdb").read_bytes()
        assert (b"secret-of-a" in data) != (b"secret-of-c" in data)
        with Coterie.open(folder) as shard:
            assert shard.ingest(b"user a\nuser c\n").dropped == 0


def test_an_attribute_that_only_the_forgotten_had_is_erased(tmp_path, store):
    store.ingest(b"user-has eve rare-name\nuser-has eve age\nuser-has bob age\nuser-has eve Zoo\n")
    store.ingest(b"item zoo Zoo\nforget eve\n")
    with store.connection.snapshot() as view:
        assert view.names(WORDS).tolist() == ["\0" * 9, "age", "Zoo"]
    (shard,) = store.split(1, tmp_path / "shards")
    assert b"rare-name" not in (shard / "data.mdb").read_bytes()
    store.add("user-has", "bob", "rare-name")
    assert b"user-has\tbob\trare-name\t1\n" in exported(store)


def test_the_log_loses_exactly_the_lines_of_the_forgotten(store):
    kept = ["rate 7 x 5 yesterday", "rate 8 5 5 1700000000 extra", "place 5 5 999", "friend 7 8 -5"]
    gone = ["rate 5 x lots", "friend 7 5 -1", "rat 5 x 1", "visit 5 x 1 2 3 4", "rate ann lee x 4"]
    store.ingest("\n".join(kept + gone).encode(), "events")
    for line in (r'{"type":"rate","user":"CORP\\dan","item":1}', r'{"who":"CORP\\dan"}'):
        store.ingest(line.encode(), "events", format="jsonl")
    store.ingest([("rate", "CORP\\dan", "x", "y"), ("rat", "CORP\\dan", "x")], "events")
    assert len(logged(store)) == 13
    store.ingest([("forget", user) for user in (5, "CORP\\dan", "ann lee")])
    assert logged(store) == kept
    assert store.ingest(b"rate 5 x lots\nrat 5 x 1\n", "events").rejected == 2
    assert logged(store) == kept


def test_many_users_leave_the_log_at_once(store):
    store.ingest("".join(f"rate {n} x lots\n" for n in range(200)).encode())
    store.ingest([("forget", n) for n in range(1, 200)])
    assert logged(store) == ["rate 0 x lots"]


def test_the_log_stays_private_and_is_rewritten_only_if_it_must_be(store):
    (store.path / "data.mdb").chmod(0o640)
    store.ingest(b"rate ann x lots\nrate bob x lots\n")
    log = store.path / "rejected.jsonl"
    assert stat.S_IMODE(log.stat().st_mode) == 0o640
    log.chmod(0o600)
    untouched = log.stat()
    store.add("forget", "cat")
    assert (log.stat().st_ino, log.stat().st_mtime_ns) == (untouched.st_ino, untouched.st_mtime_ns)
    store.add("forget", "ann")
    assert stat.S_IMODE(log.stat().st_mode) == 0o600 and logged(store) == ["rate bob x lots"]


def test_a_damaged_log_or_one_of_format_1_is_purged_too(store):
    store.ingest(b"rate ann x lots\nrate bob x lots\nrate cat x lots\n")
    log = store.path / "rejected.jsonl"
    old = json.dumps({"source": "a", "line": 1, "reason": "r", "text": "rate ann y"}).encode()
    damaged = log.read_bytes().replace(b"cat x", b"cat \xff")
    log.write_bytes(old + b"\n" + damaged + b'{"source": "b", "text": "visit ann')
    store.add("forget", "ann")
    assert logged(store) == ["rate bob x lots", "rate cat \ufffd lots"]


def test_a_backup_keeps_the_mode_of_its_empty_folder(tmp_path, store):
    store.ingest(LOG)
    for name, copy in (("backup", store.backup), ("shards", lambda x: store.split(1, x))):
        (tmp_path / name).mkdir(0o700)
        copy(tmp_path / name)
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o700


def test_an_id_that_comes_and_goes_takes_one_slot(store):
    name = "a rather long id"
    lines = f"unforget\t{name}\nuser\t{name}\nforget\t{name}\n" * 100_000
    store.ingest(io.BytesIO(lines.encode()), refresh=False)
    with store.connection.writing() as writing:
        assert writing.vocabulary.users._table.counts[1] == 1


def test_a_log_that_is_cut_without_a_store_leaves_the_forgotten_out_too():
    with pytest.warns(InputWarning, match="dropped 1 event"):
        result = partition_graph(b"friend a b\nforget eve\nfriend b c\nfriend eve a\n", 2)
    assert list(result.ids) == ["a", "b", "c"]
