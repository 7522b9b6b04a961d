"""Event lines: what each means, and what is rejected."""

import pytest

from coterie.stream.errors import UsageError
from coterie.stream.readers.read import ReadOptions


def test_every_kind_of_event(read):
    lines = {
        "friend ann bob": ("friend", "ann", "bob", 1),
        "  trust   ann bob -0.5 ": ("trust", "ann", "bob", -0.5),
        "rate ann cafe 4 1700000000.5": ("rate", "ann", "cafe", 4, 1700000000.5),
        "visit bob cafe 1970-01-02T01:00:00+01:00": ("visit", "bob", "cafe", 86400),
        "visit bob cafe 1970-01-02T00:00:01Z": ("visit", "bob", "cafe", 86401),
        "user\tCy Young": ("user", "Cy Young"),
        "item\tcafe\tCafe\x0bUno\x07\tfood|drink": ("item", "cafe", "Cafe Uno", "food|drink"),
        "item\tX\t\tA|B": ("item", "X", None, "A|B"),
        "item 7 1984": ("item", "7", "1984"),
        "place cafe -90 180": ("place", "cafe", -90, 180),
        "user-has ann age 31": ("user-has", "ann", "age", 31),
        "item-has cafe wifi": ("item-has", "cafe", "wifi", 1),
    }
    plain = ["unfriend ann bob", "untrust ann bob", "unrate ann cafe", "block ann bob"]
    plain += ["unblock ann bob", "hide cafe", "unhide cafe", "forget ann"]
    reading = read("\n".join([*lines, "", "# a comment", *plain]).encode())
    assert reading.events == [*lines.values(), *(tuple(line.split()) for line in plain)]
    assert (reading.rejected, reading.notes) == ([], [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"frend x y", "event's word"),
        (b"friend x", "second user is missing"),
        (b"friend x y 1 2", "too many fields"),
        (b"friend x y 0", "positive"),
        (b"friend x y -1.00000000000000000001", "positive"),
        (b"rate x y nan", "finite"),
        (b"rate x y 1e400", "finite"),
        (b"rate x y 1,234", "thousands"),
        (b"visit x y 01/02/2024", "ISO 8601"),
        (b"visit x y 2024-13-45", "ISO 8601"),
        (b"place x 91 0", "latitude"),
        (b"place x 0 -181", "longitude"),
        (b"friend x y\x01", "control"),
        (b"friend x caf\xe9", "--encoding"),
        (b"item x caf\xe9", "--encoding"),
        pytest.param(b"friend x " + b"y" * 1025, "longer than 1,024", id="long id"),
        pytest.param(b"item x " + b"y" * (3 << 20), "line is longer", id="long line"),
    ],
)
def test_a_bad_line_is_set_aside_and_creates_no_id(read, line, cause):
    reading = read(b"user a\n\n" + line + b"\nuser b\nuser\n")
    rejected, last = reading.rejected
    assert (rejected.line, last.line) == (3, 5)
    assert cause in rejected.reason
    assert rejected.text == line[:1000].decode(errors="replace")
    assert (reading.users, reading.items, reading.error) == (["a", "b"], [], "")


def test_removals_create_no_ids(read):
    reading = read(b"user a\nunfriend a x\nuntrust x a\nunrate a x\nunhide x\nforget x\n")
    assert (reading.events, reading.sizes) == ([("user", "a")], [6])
    assert (reading.users, reading.items) == (["a"], [])


@pytest.mark.parametrize("name", ["7", "123456789012", "ann", "a-rather-long-name"])
@pytest.mark.parametrize("batch_events", [1, 100])
def test_a_forgotten_name_gets_a_new_number(read, name, batch_events):
    text = f"user {name}\nforget {name}\nforget {name}\nfriend b {name}\nuser {name}"
    reading = read(text.encode(), batch_events)
    assert reading.users == [name, "b", name]
    assert [event[0] for event in reading.events] == ["user", "forget", "friend", "user"]


def test_the_first_line_decides(read):
    assert read(b"a b\nforget a\nuser b\n").events[1] == ("friend", "forget", "a", 1)
    assert [rejected.line for rejected in read(b"user a\nb c\n").rejected] == [2]
    assert read(b"forget a\n", kind="friend").events == [("friend", "forget", "a", 1)]
    assert read(b"a b\n", kind="events").events == []


def test_batches_have_the_size_asked_for(read):
    data = "".join(f"{n} {n + 1}\n" for n in range(150_000)).encode()
    reading = read(data, 70_000)
    assert reading.sizes == [70_000, 70_000, 10_000]
    assert reading.events == [("friend", str(n), str(n + 1), 1) for n in range(150_000)]


def test_a_flood_of_bad_lines_is_spread_over_batches(read):
    reading = read(b"user a\n" + b"nonsense\n" * 20_000 + b"user b\n")
    assert reading.sizes == [1, 1]
    assert [rejected.line for rejected in reading.rejected] == list(range(2, 20_002))


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "rating"},
        {"encoding": "klingon"},
        {"columns": "user,item"},
        {"kind": "rate", "columns": "user,item"},
        {"kind": "rate", "columns": "user,item,value,value"},
        {"kind": "events", "columns": "user,other"},
    ],
)
def test_unusable_options_are_refused(options):
    with pytest.raises(UsageError):
        ReadOptions(**options)
