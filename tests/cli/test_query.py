"""The options of the query commands, and the shape of their answers."""

import json

import pytest
from typer.testing import CliRunner

from coterie import Coterie, InputError, UsageError
from coterie.cli.main import app


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    events = """friend ann bob, friend bob cat, visit bob cafe, visit bob zoo, visit cat zoo,
        item cafe Uno Food, place cafe -33.9 151.2, place zoo 48.9 2.4"""
    folder = tmp_path_factory.mktemp("town")
    with Coterie.open(folder) as store:
        store.ingest([tuple(event.split()) for event in events.split(",")], refresh=False)

    def invoke(line, stdin=None):
        command, *rest = line.split()
        return CliRunner().invoke(app, [command, str(folder), *rest], stdin, catch_exceptions=False)

    return invoke


def cells(result, *columns):
    return [[row.split("\t")[x] for x in columns] for row in result.stdout.splitlines()]


@pytest.mark.parametrize("page", ["--category FOOD", "--near -34,151 --within 50", "--offset 1"])
def test_filters_and_paging(run, page):
    assert cells(run(f"recommend ann {page}"), 0, 2) == [["cafe", "Uno"]]
    assert cells(run(f"recommend --all {page}"), 0, 1)[0] == ["ann", "cafe"]
    partition = json.loads(run("recommend ann --json").stdout)["partition"]
    assert cells(run(f"recommend --partition {partition} {page}"), 0) == [["cafe"]]


def test_an_unknown_category_is_an_empty_list_and_a_note(run, caplog):
    result = run("recommend ann --category moon --json")
    assert json.loads(result.stdout)["items"] == []
    assert result.stderr == "no item has the category 'moon'\n"
    assert run("recommend --all --category moon").stdout == ""
    assert "no item has the category 'moon'" in caplog.text


def test_people(run, tmp_path):
    answer = json.loads(run("people ann --json --explain --model common-neighbors").stdout)
    assert list(answer) == ["user", "partition", "people"]
    assert answer["people"][0]["because"] == [{"user": "bob", "relation": "friend", "weight": 1}]
    assert cells(run("people ann --explain"), 0, 2, 3) == [["cat", "friends", "bob (friend)"]]
    assert cells(run("people --all"), 0, 1) == [["ann", "cat"], ["cat", "ann"]]
    (tmp_path / "users").write_text("nobody\ncat\n")
    rows = run(f"people --users {tmp_path / 'users'} -n 1")
    assert cells(rows, 0, 1) == [["nobody", "bob"], ["cat", "ann"]]
    assert "popular people" in run("people nobody").stderr


def test_similar(run):
    result = run("similar zoo --json")
    answer = json.loads(result.stdout)
    assert (answer["item"], [x["id"] for x in answer["items"]]) == ("zoo", ["cafe"])
    assert result.stderr == ""
    with pytest.raises(InputError, match="'moon'"):
        run("similar moon")


@pytest.mark.parametrize(
    "line",
    ["people", "people ann --all", "people --all --json", "recommend ann --near 1 --within 5"],
)
def test_wrong_usage(run, line):
    with pytest.raises(UsageError):
        run(line)
