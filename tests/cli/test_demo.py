import io

from rich.console import Console
from typer.testing import CliRunner

from coterie.api.store import Coterie
from coterie.cli.demo import moving_in, run_demo
from coterie.cli.main import app
from coterie.stream.generators.town import Town


def demo_text():
    output = io.StringIO()
    run_demo(Console(file=output, width=100))
    return output.getvalue()


def test_the_demo_shows_what_a_store_of_the_town_answers(tmp_path):
    text = demo_text()
    assert "generated" in text
    with Coterie.open(tmp_path, max_cluster_size=64) as store:
        store.ingest(io.BytesIO(b"".join(Town().lines())))
        assert len(store.partitions()) > 1
        best = store.recommend(Town().person(1), n=1, explain=True)[0]
    assert any(best.title in line and best.because[0].user in line for line in text.splitlines())


def test_the_demo_repeats_itself_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert demo_text() == demo_text()
    assert list(tmp_path.iterdir()) == []


def test_people_and_venues_arrive_gradually_and_before_they_are_named():
    town = Town()
    lines = moving_in(town)
    assert sorted(lines) == sorted(b"".join(town.lines()).splitlines(keepends=True))
    arrived = set()
    for kind, *names in (line.split()[:3] for line in lines):
        if kind in (b"user", b"item"):
            arrived.add(names[0])
        elif kind != b"place":
            assert arrived.issuperset(names)
    assert sum(line.startswith(b"user") for line in lines[: len(lines) // 10]) < town.people / 3


def test_a_port_needs_serve():
    assert "add --serve" in str(CliRunner().invoke(app, ["demo", "--port", "0"]).exception)
