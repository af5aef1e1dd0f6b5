"""Nsight Compute's metrics, however it printed them, as each kernel's time and counters."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from analysis.model.columns import COUNTERS
from analysis.model.links import UNTIMED_RESULTS
from analysis.model.wording import count
from analysis.readers.reading import Reading, Section
from analysis.readers.text.cells import key
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import parse_number, parse_seconds
from analysis.traces.events import Entry

_OF_PEAK = ".avg.pct_of_peak_sustained"
_NAMES = {  # on the details page, through the years, and on the raw page
    "time_s": ["gpu__time_duration.sum", "Duration", "gpu__time_duration.avg"],
    "compute_share": ["Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]", f"sm__throughput{_OF_PEAK}_elapsed"],
    "memory_share": ["Memory Throughput", "Memory [%]", f"gpu__compute_memory_throughput{_OF_PEAK}_elapsed"],
    "occupancy": ["Achieved Occupancy", f"sm__warps_active{_OF_PEAK}_active"],
    "occupancy_limit": ["Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct"],
    "registers": ["Registers Per Thread", "launch__registers_per_thread"],
}
COLUMN_OF = {key(name): column for column, names in _NAMES.items() for name in names}  # by a metric's key


class Launch(NamedTuple):
    """One launch, or the mean of several `calls`. `identity` tells it from the others."""

    identity: tuple[object, ...]
    name: str
    calls: float


class Value(NamedTuple):
    """A cell of a metric that we use, and the index of its line."""

    launch: Launch
    column: str
    text: str
    unit: str
    at: int


def add_section(reading: Reading, document: Document, values: list[Value], decimal: str, line: int, gpu: str) -> None:
    """Add the kernels of these values to a reading, or a note that there is nothing to report."""
    rows = pd.DataFrame(
        _numbers(reading, document, values, decimal), columns=["identity", "name", "calls", "line", "column", "number"]
    )
    if not set(rows["column"]) - {"registers", "occupancy_limit"}:
        advice = "Add --section SpeedOfLight, or --metrics gpu__time_duration.sum."
        reading.note(f"Nsight Compute recorded no duration, throughput or occupancy. {advice}", line)
        return
    rows["launch"] = pd.factorize(rows["identity"])[0]
    numbers = rows.groupby(["launch", "column"])["number"].first().unstack().reindex(columns=list(_NAMES))
    launches = rows.groupby("launch")[["name", "calls"]].first().join(numbers)
    launches["line"] = (
        rows.sort_values("column", key=lambda names: names != "time_s", kind="stable").groupby("launch")["line"].first()
    )
    launches["time_s"] *= launches["calls"]
    timed = launches.dropna(subset="time_s")
    if 0 < len(timed) < len(launches):
        reading.note(
            f"{UNTIMED_RESULTS} {count(len(launches) - len(timed), 'result')} without a duration.", line, doubt=True
        )
    sums = timed.groupby("name", sort=False).agg({"calls": "sum", "time_s": "sum", "line": "first"})
    entries = [Entry(name, "kernel", *row) for name, *row in sums.itertuples()]
    section = Section("Nsight Compute", reading.source, line, "launches", entries, gpus={"": gpu} if gpu else {})
    if launches[["compute_share", "memory_share", "occupancy"]].notna().any(axis=None):
        section.counters = _by_kernel(launches)
    reading.sections.append(section)
    reading.note("Nsight Compute times only the launches it selected, so shares do not describe the program.", line)


def _numbers(reading: Reading, document: Document, values: list[Value], decimal: str) -> Iterator[tuple[object, ...]]:
    for launch, column, text, unit, at in values:
        if column.endswith("_share") and unit not in ("%", ""):  # a second Memory Throughput is in bytes a second
            continue
        number = _number(column, text, unit, decimal)
        is_cut = document.is_cut_at(at) and document.lines[at].endswith(text)
        if number is not None and launch.name and launch.calls > 0 and not is_cut:
            yield *launch, document.numbers[at], column, number
        elif column == "time_s" or is_cut:
            reading.unreadable(document.lines[at], document.numbers[at], cut=document.is_cut_at(at))


def _number(column: str, text: str, unit: str, decimal: str) -> float | None:
    if column == "time_s":
        return parse_seconds(text, unit.lower(), decimal)
    number = parse_number(text, decimal)
    if number is None or number < 0:
        return None
    return number if column == "registers" else number / 100


def _by_kernel(launches: pd.DataFrame) -> pd.DataFrame:
    """Means over each name's launches, weighted by duration where they all have one."""
    names, counters = launches["name"], launches[COUNTERS]
    is_timed = (launches["time_s"] > 0).groupby(names).transform("all")
    weights = counters.notna().mul(launches["time_s"].where(is_timed, launches["calls"]), axis=0)
    means = (counters * weights).groupby(names, sort=False).sum(min_count=1) / weights.groupby(names, sort=False).sum()
    return launches.groupby("name", sort=False)[["calls", "time_s"]].sum(min_count=1).join(means).reset_index()
