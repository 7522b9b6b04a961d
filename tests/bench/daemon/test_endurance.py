"""The crash and soak runs, and that each would notice what it looks for."""

from coterie.bench.daemon.crash import Producer, run_crashes
from coterie.bench.daemon.soak import Sample, check_growth, run_soak


def test_a_few_kills_lose_nothing():
    report = run_crashes(3, 0, print)
    assert (report.kills, report.lost_events, report.failed_checks) == (3, 0, 0)
    assert report.acknowledged_events > 0


def test_a_loss_is_counted_but_an_unanswered_edit_may_go_either_way():
    producer = Producer(0, 0)
    kept, missing, back, landed, dropped = (("rate", "ann", item) for item in "abcde")
    producer.acknowledged = {kept: ("1",), missing: ("1",), back: None, landed: ("1",)}
    producer.in_flight = {landed: ("2",), dropped: ("2",)}
    assert producer.count_lost({kept: ("1",), back: ("1",), landed: ("2",)}) == 2


def test_a_soak_keeps_the_graph_steady_under_writes_and_queries():
    first, *_, last = run_soak(1.5, 2000, 10_000, 0, print).samples
    assert last.events > 0 and last.queries > 0
    assert 0.9 < last.links / first.links < 1.1


def test_steady_growth_is_not_level():
    def verdict(sizes):
        return check_growth([Sample(0, 0, 0, 0, 0, 100, size) for size in sizes]).levels_off

    assert verdict([10, 50, 90, 100, 100, 101])
    assert not verdict([10, 20, 30, 40, 50, 60])
