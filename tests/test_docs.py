"""The docs' examples run, their commands exist, and their links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from coterie.bench.cli import main as bench_cli
from coterie.cli import main as cli

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PROGRAMS = {"coterie": get_command(cli.app), "coterie-bench": get_command(bench_cli.app)}


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize(
    ("page", "language", "interpreter", "expected"),
    [
        ("docs/guide.md", "sh", ["bash", "-euo", "pipefail"], "zoo\t"),
        ("docs/python.md", "python", [sys.executable], "cafe "),
    ],
)
def test_examples_run(tmp_path, page, language, interpreter, expected):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command, environment = [*interpreter, "-c", blocks(ROOT / page, language)], {"PATH": path}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().startswith(expected)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_exist(page):
    text = blocks(page, "sh").replace("\\\n", " ") + "\n".join(
        re.findall("`(coterie.*?)`", page.read_text())
    )
    for program, rest in re.findall(
        r"(?:^|[ (])(coterie|coterie-bench) ([a-z][^|#&;<>\n]*)", text, re.M
    ):
        command, words = PROGRAMS[program], shlex.split(rest)
        params = []
        while hasattr(command, "commands") and words:
            if command.name == "analyze":  # its INPUT comes first, and its options hold for all
                params, words = command.params, words[1:]
                if not words or not words[0].islower() or words[0] == "--help":
                    break
            command = command.commands[words.pop(0)]
        params = [*params, *command.params]
        known = {name for x in params for name in (*x.opts, *x.secondary_opts)}
        assert {x.split("=")[0] for x in words if re.match("--?[a-z]", x)} <= known | {"--help"}


def test_every_command_is_listed():
    listed = re.findall(r"^\| `([a-z]+)[ `]", (ROOT / "docs/commands.md").read_text(), re.M)
    assert set(PROGRAMS["coterie"].commands) <= set(listed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]
