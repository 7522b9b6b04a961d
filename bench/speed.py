"""The table of speed cases, and running them. A new feature adds a function and a line here."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coterie.bench import (
    speed_analysis,
    speed_formats,
    speed_partition,
    speed_people,
    speed_recommend,
    speed_related,
    speed_serve,
    speed_startup,
    speed_store,
)
from coterie.bench.workload import Comparison, Size, Workload
from coterie.report import Bars, Table, describe_machine, render_report
from coterie.stream.errors import UsageError

PYTHON, COMMAND_LINE, HTTP = "Python", "command line", "HTTP"

Cases = dict[tuple[str, str], Callable[[Workload], Comparison]]

CASES: Cases = {
    ("ingest", COMMAND_LINE): speed_store.ingest_command,
    ("ingest", PYTHON): speed_store.ingest_python,
    **{(name, PYTHON): case for name, case in speed_formats.CASES.items()},
    ("write one event", PYTHON): speed_store.write_python,
    ("remove one event", PYTHON): speed_store.removal_python,
    ("export", COMMAND_LINE): speed_store.export_command,
    ("export", PYTHON): speed_store.export_python,
    ("stats", COMMAND_LINE): speed_startup.stats_command,
    ("stats", PYTHON): speed_store.stats_python,
    ("backup", PYTHON): speed_store.backup_python,
    ("check", PYTHON): speed_store.check_python,
    ("partition map", PYTHON): speed_store.map_python,
    ("refresh", COMMAND_LINE): speed_recommend.refresh_command,
    ("refresh", PYTHON): speed_recommend.refresh_python,
    ("recommend one", COMMAND_LINE): speed_startup.one_user_command,
    ("recommend one", PYTHON): speed_recommend.one_user_python,
    ("recommend all", COMMAND_LINE): speed_recommend.all_users_command,
    ("recommend all", PYTHON): speed_recommend.all_users_python,
    ("people one", PYTHON): speed_people.one_user_python,
    ("people all", COMMAND_LINE): speed_people.all_users_command,
    ("people all", PYTHON): speed_people.all_users_python,
    ("similar", PYTHON): speed_people.similar_python,
    ("related by ppr", COMMAND_LINE): speed_related.ppr_command,
    ("related by ppr", PYTHON): speed_related.ppr_python,
    ("related by pfpf", PYTHON): speed_related.pfpf_python,
    ("walks", PYTHON): speed_related.walks_python,
    ("embed", PYTHON): speed_related.embed_python,
    ("partition", COMMAND_LINE): speed_partition.partition_command,
    ("partition", PYTHON): speed_partition.partition_python,
    ("score", COMMAND_LINE): speed_partition.score_command,
    ("score", PYTHON): speed_partition.score_python,
    ("pagerank", COMMAND_LINE): speed_analysis.pagerank_command,
    ("pipe", "daemon"): speed_serve.pipe_daemon,
    ("write one event", HTTP): speed_serve.write_http,
    ("stats", HTTP): speed_serve.stats_http,
    ("recommend one", HTTP): speed_serve.recommend_http,
    ("people one", HTTP): speed_serve.people_http,
    ("similar", HTTP): speed_serve.similar_http,
    ("start-up", COMMAND_LINE): speed_startup.start_up,
}


@dataclass(frozen=True)
class Row:
    feature: str
    interface: str
    input: str
    seconds: float
    baseline: str
    baseline_seconds: float
    ratio: float
    peak_rss_anon_bytes: int | None


def select_cases(pattern: str) -> Cases:
    """The cases whose feature and interface hold every word of the pattern."""
    chosen = {
        name: case
        for name, case in CASES.items()
        if all(word in " ".join(name).lower() for word in pattern.lower().split())
    }
    if not chosen:
        features = ", ".join(dict.fromkeys(feature for feature, _ in CASES))
        raise UsageError(f"no case matches {pattern!r}; the features are {features}")
    return chosen


def run_cases(cases: Cases, size: Size, announce: Callable[[str], object]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
        workload = Workload(size, Path(folder))
        for (feature, interface), case in cases.items():
            announce(f"Timing {feature} ({interface})")
            label, ours, baseline, theirs = case(workload)
            yield Row(
                feature=feature,
                interface=interface,
                input=label,
                seconds=ours.seconds,
                baseline=baseline,
                baseline_seconds=theirs.seconds,
                ratio=ours.seconds / theirs.seconds,
                peak_rss_anon_bytes=ours.peak_bytes,
            )


def speed_table(rows: Sequence[Row]) -> Table:
    headers = ["Feature", "Interface", "Input", "Time", "Baseline", "Its time", "Ratio", "RssAnon"]
    cells = [
        [
            row.feature,
            row.interface,
            row.input,
            _duration(row.seconds),
            row.baseline,
            _duration(row.baseline_seconds),
            f"{row.ratio:.2f}",
            f"{row.peak_rss_anon_bytes / 1e6:.0f} MB" if row.peak_rss_anon_bytes else "",
        ]
        for row in rows
    ]
    return Table("Times", headers, cells, numeric=["Time", "Its time", "Ratio", "RssAnon"])


def speed_report(rows: Sequence[Row]) -> str:
    introduction = (
        f"{describe_machine()} A long job shows its best run and a short call its median. "
        "RssAnon is the peak of memory other than mapped files."
    )
    ratios = {f"{row.feature} ({row.interface})": row.ratio for row in rows}
    plot = Bars("Our time over the baseline's: lower is better", ratios, reference=1)
    return render_report("Coterie's speed", introduction, [speed_table(rows), plot])


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
