"""Nsight Compute CSV: a row for each launch and metric (long), or a column for each metric (wide)."""

import re
from collections import defaultdict

from analysis.readers.document import Document
from analysis.readers.found import MAY_BE_CUT, Entry, Found, Section
from analysis.readers.grid import Grid, find_headers, profiler_grid
from analysis.readers.numbers import decimal_mark, parse_seconds
from analysis.readers.splitting import key
from analysis.readers.summaries import report_misfits

_HINT = re.compile(r"process[ _]?(id|name)|metric[ _]?name", re.IGNORECASE)
_DURATIONS = (key("gpu__time_duration.sum"), key("Duration"), key("gpu__time_duration.avg"))


def read(document: Document, found: Found) -> None:
    if document.mentions("section: gpu speed of light"):
        found.note("Nsight Compute's text output is not read. Run ncu again with --csv.", doubt=True)
    if not document.mentions("kernel name", "kernel_name", "kernelname"):
        return
    for index in find_headers(document, _HINT, "id", "kernelname"):
        grid, line = profiler_grid(document, index), document.numbers[index]
        report_misfits(grid, found, grid.misfits)
        launches = _launches(grid, found)
        if not launches:
            found.note("Nsight Compute recorded no duration. Add --metrics gpu__time_duration.sum.", line)
            continue
        by_name = defaultdict(list)
        for launch in launches:
            by_name[launch.name].append(launch)
        entries = [
            same[0]._replace(calls=len(same), time_s=sum(launch.time_s for launch in same)) for same in by_name.values()
        ]
        capability = grid.column("cc")
        gpus = {} if capability is None else {"": f"compute capability {grid.rows[0][1][capability]}"}
        found.sections.append(Section("Nsight Compute", found.source, line, "launches", entries, gpus=gpus))
        found.note("Nsight Compute times only the launches it selected, so shares do not describe the program.", line)


def _unproven_mark(grid: Grid, durations: list[tuple[str, str]]) -> str:
    """Nanoseconds are whole, so a point among them groups digits."""
    grouped = any("." in value and unit.startswith("ns") for value, unit in durations)
    return "," if grouped or grid.delimiter == ";" else "."


def _launches(grid: Grid, found: Found) -> list[Entry]:
    name, metric, unit, value = (grid.column(k) for k in ("kernelname", "metricname", "metricunit", "metricvalue"))
    if metric is not None and unit is not None and value is not None:
        timed = [(index, cells, cells[unit]) for index, cells in grid.rows if key(cells[metric]) in _DURATIONS]
    elif (value := grid.column(*_DURATIONS)) is not None:
        timed = [(index, cells, grid.units[value]) for index, cells in grid.rows]
    else:
        return []
    decimal = decimal_mark(cells[value] for _, cells, _ in timed) or _unproven_mark(
        grid, [(cells[value], unit) for _, cells, unit in timed]
    )
    launches: dict[tuple[str, ...], Entry] = {}  # by launch and process, as two metrics may give one duration
    identity = [column for column, name in enumerate(grid.keys) if name in ("id", "processid")]
    for index, cells, time_unit in timed:
        seconds = parse_seconds(cells[value], time_unit, decimal)
        unquoted_at_end = grid.document.is_cut_at(index) and grid.document.lines[index].endswith(cells[value])
        if seconds is None or name is None or not cells[name] or unquoted_at_end:
            report_misfits(grid, found, [index])
        else:
            launches.setdefault(
                tuple(cells[column] for column in identity),
                Entry(cells[name], "kernel", 1, seconds, grid.document.numbers[index]),
            )
    if grid.rows and grid.document.is_cut_at(last := grid.rows[-1][0]):
        found.note(MAY_BE_CUT, grid.document.numbers[last])
    return list(launches.values())
