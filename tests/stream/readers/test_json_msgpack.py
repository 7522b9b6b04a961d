"""JSON Lines, JSON arrays and msgpack: a bad event spoils no other, wherever a read ends."""

import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coterie.stream.events.interner import Vocabulary
from coterie.stream.readers.read import ReadOptions, read_batches

ENCODINGS = {
    "lines": ("jsonl", lambda maps: "".join(json.dumps(x) + "\r\n" for x in maps).encode()),
    "array": ("json", lambda maps: json.dumps(maps).encode()),
    "indented": ("json", lambda maps: b"\xef\xbb\xbf" + json.dumps(maps, indent=1).encode()),
    "packed": ("msgpack", lambda maps: b"".join(map(msgpack.packb, maps))),
    "packed arrays": ("msgpack", lambda maps: msgpack.packb(maps[:1]) + msgpack.packb(maps[1:])),
}
every_encoding = pytest.mark.parametrize(("form", "encode"), ENCODINGS.values(), ids=ENCODINGS)
GOOD = {"type": "friend", "user": "ann", "other": 42}
IDS = st.text('a0é"\\[]{}, ', max_size=4) | st.integers(-5, 2**64 - 1) | st.none()
MAPS = st.fixed_dictionaries(
    {"type": st.sampled_from(["friend", "rate", "item", "unfriend", "nope"]), "user": IDS},
    optional={
        "other": IDS,
        "item": IDS,
        "value": st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 5),
        "categories": st.lists(st.sampled_from("ab")),
    },
)


def nested(levels):
    return [nested(levels - 1)] if levels else 0


@every_encoding
@given(st.lists(MAPS, min_size=1), st.lists(st.integers(0, 300)))
def test_encoded_maps_read_as_python_dicts_do(read, form, encode, maps, cuts):
    expected = read(maps)
    for reading in (read(encode(maps), format=form, cuts=cuts), read(gzip.compress(encode(maps)))):
        assert (reading.events, reading.error) == (expected.events, "")
        assert [x.line for x in reading.rejected] == [x.line for x in expected.rejected]


@every_encoding
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (GOOD | {"weight": float("nan")}, "finite"),
        (GOOD | {"weight": float("inf")}, "finite"),
        (GOOD | {"other": True}, "text or a number"),
        (GOOD | {"user": ["ann"]}, "text or a number"),
        (GOOD | {"user": "x" * 1025}, "longer"),
        (GOOD | {"type": ["friend"]}, '"type"'),
        ({"user": "a", "other": "b"}, '"type"'),
        (GOOD | {"note": nested(16)}, "nested"),
        (GOOD | {"note": "x" * (2 << 20)}, "larger"),
        ("friend", "map"),
    ],
)
def test_a_bad_event_is_rejected_alone(read, form, encode, bad, cause):
    reading = read(encode([GOOD, bad, GOOD | {"note": nested(15)}]), format=form)
    assert (reading.events, reading.error) == ([("friend", "ann", "42", 1)] * 2, "")
    (rejected,) = reading.rejected
    assert rejected.line == 2
    assert cause in rejected.reason
    assert "ignored the key 'note'" in reading.notes[0]


@pytest.mark.parametrize("line", [b"{", b'{"user": "\xff"}', b'{"a":' + b"[" * 100_000, b"{} {}"])
def test_lines_count_blanks_and_survive_broken_ones(read, line):
    good = json.dumps(GOOD).encode()
    reading = read(b"\n".join([good, b" ", line, good]))
    assert (len(reading.events), [x.line for x in reading.rejected]) == (2, [3])
    assert reading.stats.comments == 1


@pytest.mark.parametrize("name", ["array", "packed", "packed arrays"])
def test_a_cut_input_gives_its_whole_events_and_an_error(read, name):
    reading = read(ENCODINGS[name][1]([GOOD] * 3)[:-4])
    assert len(reading.events) == 2
    assert "again" in reading.error


@given(st.lists(st.sampled_from(b'[]{}",:\\1\n\x81\x91\xa1\xc1\xdc\xc6\x00')), st.booleans())
def test_any_bytes_read_alike_however_they_are_split(read, parts, packed):
    form = "msgpack" if packed else "json"
    whole = read(bytes(parts), format=form)
    split = read(bytes(parts), format=form, cuts=range(len(parts)))
    assert (split.events, split.rejected, split.error) == (
        whole.events,
        whole.rejected,
        whole.error,
    )


def test_maps_without_a_type_are_a_table(read):
    assert read(b'{"source": 1, "target": 2}').events == [("friend", "1", "2", 1)]
    rating = b'{"userId": "007", "movieId": 2, "rating": 3.5}'
    assert read(rating, kind="rate").events == [("rate", "007", "2", 3.5)]
    assert "--kind" in read(rating).rejected[0].reason


@pytest.mark.parametrize("name", ["lines", "packed"])
def test_a_trickle_is_handed_over_event_by_event(name):
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, ThreadPoolExecutor(1) as pool, open(writing, "wb", 0) as feed:
        batches = read_batches(pipe, Vocabulary(), ReadOptions())
        for _ in range(2):
            feed.write(ENCODINGS[name][1]([GOOD]))
            assert pool.submit(next, batches).result(120).accepted == 1
