"""Nsight Compute CSV: a row for each launch and metric (long), or a column for each metric (wide)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from analysis.readers.profilers.shared.grids import find_headers, profiler_grid
from analysis.readers.reading import MAY_BE_CUT, Reading, Section, remark
from analysis.readers.text.cells import key
from analysis.readers.text.document import Document
from analysis.readers.text.grid import Grid, Row
from analysis.readers.text.numbers import decimal_mark, parse_seconds
from analysis.traces.events import Entry

_HINT = re.compile(r"process[ _]?(id|name)|metric[ _]?name", re.IGNORECASE)
_DURATIONS = (key("gpu__time_duration.sum"), key("Duration"), key("gpu__time_duration.avg"))


class _Duration(NamedTuple):
    row: Row
    value: str
    unit: str


def read(document: Document) -> Iterator[Reading]:
    """Each table of launches."""
    if "section: gpu speed of light" in document.lowered:
        yield remark(document.source, "Nsight Compute's text output is not read. Run ncu again with --csv.", doubt=True)
    for index in find_headers(document, _HINT, "id", "kernelname"):
        yield _table(profiler_grid(document, index))


def _table(grid: Grid) -> Reading:
    reading = grid.reading()
    grid.report(reading, grid.damaged)
    by_name = defaultdict(list)
    for launch in _launches(grid, reading):
        by_name[launch.name].append(launch)
    if not by_name:
        reading.note("Nsight Compute recorded no duration. Add --metrics gpu__time_duration.sum.", grid.line)
        return reading
    entries = [same[0]._replace(calls=len(same), time_s=sum(one.time_s for one in same)) for same in by_name.values()]
    section = Section("Nsight Compute", reading.source, grid.line, "launches", entries)
    if (capability := grid.column("cc")) is not None:
        section.gpus = {"": f"compute capability {grid.rows[0].cells[capability]}"}
    reading.sections.append(section)
    reading.note(
        "Nsight Compute times only the launches it selected, so shares do not describe the program.", grid.line
    )
    return reading


def _launches(grid: Grid, reading: Reading) -> list[Entry]:
    durations, document = _durations(grid), grid.document
    decimal, name = _decimal_mark(grid, durations), grid.keys.index("kernelname")
    identity = [column for column, header in enumerate(grid.keys) if header in ("id", "processid")]
    launches: dict[tuple[str, ...], Entry] = {}  # by launch and process, as two metrics may give one duration
    for (index, cells), value, unit in durations:
        seconds = parse_seconds(value, unit, decimal)
        is_cut = document.is_cut_at(index) and document.lines[index].endswith(value)
        if seconds is None or not cells[name] or is_cut:
            grid.report(reading, [index])
            continue
        entry = Entry(cells[name], "kernel", 1, seconds, document.numbers[index])
        launches.setdefault(tuple(cells[column] for column in identity), entry)
    if durations and document.is_cut_at(last := grid.rows[-1].at):
        reading.note(MAY_BE_CUT, document.numbers[last])
    return list(launches.values())


def _durations(grid: Grid) -> list[_Duration]:
    metric, unit, value = (grid.column(header) for header in ("metricname", "metricunit", "metricvalue"))
    if metric is not None and unit is not None and value is not None:
        timed = (row for row in grid.rows if key(row.cells[metric]) in _DURATIONS)
        return [_Duration(row, row.cells[value], row.cells[unit]) for row in timed]
    if (column := grid.column(*_DURATIONS)) is not None:
        return [_Duration(row, row.cells[column], grid.units[column]) for row in grid.rows]
    return []


def _decimal_mark(grid: Grid, durations: list[_Duration]) -> str:
    if proven := decimal_mark(duration.value for duration in durations):
        return proven
    # Nanoseconds are whole, so a point among them groups digits.
    points_group = any("." in duration.value and duration.unit.startswith("ns") for duration in durations)
    return "," if points_group or grid.delimiter == ";" else "."
