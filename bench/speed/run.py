"""Running the speed cases. A new feature adds a line to the table of a module beside this."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coterie.bench.harness.workload import Size, Workload
from coterie.bench.speed import (
    analysis,
    events,
    formats,
    partition,
    recommend,
    related,
    startup,
    store,
)
from coterie.bench.speed.timers import Case, Cases
from coterie.output.html import Table, describe_machine, render_report
from coterie.output.plots import LOWER_IS_BETTER, Bars, Plots
from coterie.stream.errors import UsageError

CASES: Cases = (
    store.CASES
    | formats.CASES
    | events.CASES
    | recommend.CASES
    | related.CASES
    | partition.CASES
    | analysis.CASES
    | startup.CASES
)


@dataclass(frozen=True)
class Row:
    feature: str
    interface: str
    input: str
    seconds: float
    baseline: str | None
    baseline_seconds: float | None
    ratio: float | None
    peak_rss_anon_bytes: int | None
    baseline_peak_rss_anon_bytes: int | None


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


def run_cases(cases: Cases, size: Size, log: Callable[[str], object]) -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder,
        (workload := Workload(size, Path(folder))).opened,
    ):
        for (feature, interface), case in cases.items():
            log(f"Timing {feature} ({interface})")
            yield _measure(feature, interface, case, case.input.choose(workload))


def _measure(feature: str, interface: str, case: Case, workload: Workload) -> Row:
    ours = case.time(workload)
    peer = workload.shared(case.baseline.time) if case.baseline else None
    return Row(
        feature=feature,
        interface=interface,
        input=case.input.label.format_map(workload.size._asdict()),
        seconds=ours.seconds,
        baseline=case.baseline.name if case.baseline else None,
        baseline_seconds=peer.seconds if peer else None,
        ratio=ours.seconds / peer.seconds if peer else None,
        peak_rss_anon_bytes=ours.peak_bytes,
        baseline_peak_rss_anon_bytes=peer.peak_bytes if peer else None,
    )


def speed_table(rows: Sequence[Row]) -> Table:
    figures = ["Its time", "Ratio", "RssAnon", "Its RssAnon"]
    headers = ["Feature", "Interface", "Input", "Time", "Baseline", *figures]
    cells = [
        [
            row.feature,
            row.interface,
            row.input,
            _duration(row.seconds),
            row.baseline or "",
            _duration(row.baseline_seconds),
            f"{row.ratio:.2f}" if row.ratio else "",
            _megabytes(row.peak_rss_anon_bytes),
            _megabytes(row.baseline_peak_rss_anon_bytes),
        ]
        for row in rows
    ]
    return Table("Times", headers, cells, numeric=["Time", *figures])


def speed_report(rows: Sequence[Row]) -> str:
    introduction = (
        f"{describe_machine()} A long job shows its best run and a short call its median. "
        "RssAnon is the peak of memory other than mapped files."
    )
    plots = []
    for interface in dict.fromkeys(row.interface for row in rows if row.ratio):
        ratios = {x.feature: x.ratio for x in rows if x.ratio and x.interface == interface}
        caption, axis = f"Interface: {interface}. {LOWER_IS_BETTER}", "Coterie's time / baseline's"
        plots.append(Bars(caption, axis, ratios, ours=ratios, ratios=True))
    sections = [Plots("Beside a baseline that does the same job", plots)] if plots else []
    return render_report("Coterie's speed", introduction, [*sections, speed_table(rows)])


def _megabytes(size: int | None) -> str:
    return f"{size / 1e6:.0f} MB" if size else ""


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
