import pytest

from coterie.bench.harness.background import in_background


def test_work_runs_until_the_block_ends():
    ended = []
    with in_background(lambda finished: ended.append(finished.wait())):
        assert ended == []
    assert ended == [True]


def test_a_failure_in_the_background_is_raised():
    with pytest.raises(ZeroDivisionError), in_background(lambda _: 1 / 0):
        pass
