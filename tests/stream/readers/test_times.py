"""Times in other units than seconds are converted where that is sure, and otherwise refused."""

import pytest

from coterie import Coterie, InputError
from coterie.stream.readers.dry_run import Preview
from coterie.stream.readers.read import ReadOptions


def table(*times, header="user;item;date"):
    return (header + "".join(f"\nann;{at};{time}" for at, time in enumerate(times))).encode()


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_fractions_of_seconds_become_seconds(read, unit):
    time, expected = 1_700_000_000 * unit, [("visit", "ann", "0", 1_700_000_000)]
    message = b'{"type": "visit", "user": "ann", "item": 0, "time": %d}' % time
    assert read(table(time), kind="visit").events == expected
    assert read(message).events == read([("visit", "ann", 0, time)]).events == expected
    preview = Preview()
    preview.read(message, ReadOptions())
    assert preview.events == [["visit", "ann", "0", "1700000000"]]


def test_the_last_date_and_large_values_are_left_alone(read):
    assert read(b"rate a b 1e15 9999-12-31").events == [("rate", "a", "b", 1e15, 253402214400)]


@pytest.mark.parametrize(
    ("times", "cause"),
    [((45322, "", "45323,5"), "day numbers"), ((20240131, 20240201), "without dashes")],
)
def test_doubtful_times_are_refused_until_their_unit_is_named(tmp_path, times, cause):
    with Coterie.open(tmp_path) as store:
        with pytest.raises(InputError, match=f"{cause}.*--columns user,item,time:seconds"):
            store.ingest(table(*times), "visit", refresh=False)
        assert store.stats().users == 0
        store.ingest(table(*times), "visit", columns="user,item,time:seconds", refresh=False)
        store.ingest(table(*times, header="user;item;time:seconds"), "visit", refresh=False)
        assert f"visit\tann\t0\t{times[0]}\n".encode() in b"".join(store.export())


def test_times_that_show_no_unit_or_need_none_are_read(read):
    assert len(read(table(45322, 7, 90_000), kind="visit", dated=True).events) == 3
    assert len(read(table(45322), kind="visit").events) == 1
