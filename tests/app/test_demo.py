import io

import pytest
from rich.console import Console

from coterie.api import Coterie
from coterie.demo import run_demo
from coterie.stream.errors import UsageError
from coterie.stream.town import Town


def demo_text(folder=None):
    output = io.StringIO()
    run_demo(Console(file=output, width=100), folder)
    return output.getvalue()


def test_the_demo_shows_what_the_kept_store_answers(tmp_path):
    folder = tmp_path / "[bold]town"
    text = demo_text(folder)
    assert "generated" in text
    assert str(folder) in text
    with Coterie.open(folder) as store:
        assert len(store.partitions()) > 1
        best = store.recommend(Town().person(1), n=1, explain=True)[0]
    assert any(best.title in line and best.because[0].user in line for line in text.splitlines())


def test_the_demo_repeats_itself_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert demo_text() == demo_text()
    assert list(tmp_path.iterdir()) == []


def test_the_demo_keeps_out_of_a_folder_in_use(tmp_path):
    (tmp_path / "mine").touch()
    with pytest.raises(UsageError, match="new folder"):
        demo_text(tmp_path)
