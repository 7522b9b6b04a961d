"""An export gives a new store the same records, settings and reading of values."""

import pytest

from coterie import Coterie, InputWarning

EVENTS = (
    b"rate ann x 7\nrate ann y 3 100\nvisit ann y 200\nrate bob y 2\nvisit bob y 5\nforget eve\n"
)


@pytest.fixture
def export(tmp_path):
    with Coterie.open(tmp_path / "old") as old:
        old.ingest(EVENTS)
        old.add("item", "long", "t" * 700_000, "c" * 700_000)
    with Coterie.open(tmp_path / "old", rating_scale=(1, 5), max_cluster_size=9) as old:
        return b"".join(old.export())


def test_a_new_store_gets_everything(tmp_path, export):
    with Coterie.open(tmp_path / "new") as new:
        assert new.ingest(export).rejected == 0
        assert (new.settings().rating_scale, new.settings().max_cluster_size) == ((1, 5), 9)
        assert b"".join(new.export()) == export
        assert b"rate\tann\tx\t7\n" in export and b"c" * 700_000 in export
        with pytest.warns(InputWarning, match="outside the store's rating_scale"):
            new.ingest(b"rate ann z 7\n")


def test_a_store_with_data_skips_the_settings_and_marks(tmp_path, export):
    with Coterie.open(tmp_path / "new") as new:
        new.add("user", "eve")
        with pytest.warns(InputWarning, match="skipped its settings and marks"):
            new.ingest(export)
        assert (new.settings().rating_scale, new.settings().max_cluster_size) == (None, 2048)
        assert new.ingest(b"visit eve x\n").dropped == 0


def test_a_setting_that_the_new_store_was_given_stays(tmp_path, export):
    with Coterie.open(tmp_path / "new", max_cluster_size=50) as new:
        with pytest.warns(InputWarning, match="skipped its max_cluster_size"):
            new.ingest(export)
        assert (new.settings().rating_scale, new.settings().max_cluster_size) == ((1, 5), 50)


@pytest.mark.parametrize(
    "line", ["setting colour 1", "setting max_cluster_size 1", "setting without 5", "forgot ann"]
)
def test_a_bad_setting_or_mark_is_rejected(tmp_path, line):
    with Coterie.open(tmp_path) as store, pytest.warns(InputWarning, match="1 line rejected"):
        assert "export" in store.ingest(line.encode(), "events").first_rejected[0].reason


def test_a_title_that_no_export_could_hold_is_refused(tmp_path):
    with Coterie.open(tmp_path) as store, pytest.raises(ValueError, match="title is longer than"):
        store.add("item", "long", "t" * (1 << 20))
