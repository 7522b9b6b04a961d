import re
import subprocess
import sys
from html import escape

import matplotlib
import pytest
from matplotlib.figure import Figure

from coterie.output.plots import Bars, Lines, Plots


def both_kinds(text):
    bars = Bars(text, text, {text: 1.0}, ours=[text])
    lines = Lines(text, text, text, {text: [(1, 1), (2, 3)]}, ours=[], levels={f"{text}!": 2})
    return Plots("", [bars, lines]).html()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["<blink>&", r"$\nonsense^$", "_private", "東京"])
def test_text_stays_text(text):
    page = both_kinds(text)
    assert page.count(f">{escape(text)}</figcaption>") == 2
    assert len(re.findall(f">{re.escape(escape(text))}!?</text>", page)) == 6


def test_the_same_data_gives_the_same_bytes_whatever_the_users_settings():
    page = both_kinds("a")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        assert both_kinds("a") == page


def test_a_plot_refers_to_nothing_outside_it():
    targets = re.findall(r'(?:href="|url\()(.)', both_kinds("a"))
    assert set(targets) == {"#"}


@pytest.mark.parametrize(
    ("ratios", "spans"), [(False, [(0, 0.5), (0, 4)]), (True, [(0.5, 1), (1, 4)])]
)
def test_bars_reach_from_the_baseline_and_ours_stand_out(ratios, spans):
    axes = Figure().add_subplot()
    Bars("", "", {"ours": 0.5, "peer": 4}, ["ours"], ratios).draw(axes)
    ours, peer = axes.patches
    assert [tuple(sorted(bar.get_bbox().intervalx)) for bar in (ours, peer)] == spans
    assert ours.get_facecolor() != peer.get_facecolor()


def test_importing_the_commands_and_their_tables_loads_no_matplotlib():
    program = "import sys, coterie.cli.main, coterie.cli.summary_report, coterie.bench.cli.main\n"
    program += "assert 'matplotlib' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
