"""Nsight Compute CSV: a row for each launch and metric (long), or a column for each metric (wide).

With --print-summary, a row holds the mean of a kernel's launches.
"""

import re
from collections.abc import Iterator

from analysis.readers.profilers import ncu_text
from analysis.readers.profilers.shared.grids import find_headers, profiler_grid
from analysis.readers.profilers.shared.ncu_metrics import COLUMN_OF, Launch, Value, add_section
from analysis.readers.reading import MAY_BE_CUT, Reading
from analysis.readers.text.cells import key
from analysis.readers.text.document import Document
from analysis.readers.text.grid import Grid, Row
from analysis.readers.text.numbers import decimal_mark, parse_number

_HINT = re.compile(r"process[ _]?(id|name)|metric[ _]?name", re.IGNORECASE)
_IDENTITY = ("id", "processid", "kernelname", "blocksize", "gridsize", "device", "deviceid", "invocations")


def read(document: Document) -> Iterator[Reading]:
    """Each table of launches, and any text output."""
    yield from ncu_text.read(document)
    starts = {
        *find_headers(document, _HINT, "id", "kernelname"),
        *find_headers(document, _HINT, "kernelname", "invocations", "average"),
    }
    for index in sorted(starts):
        yield _table(profiler_grid(document, index))


def _table(grid: Grid) -> Reading:
    reading, document, values = grid.reading(), grid.document, list(_values(grid))
    grid.report(reading, grid.damaged)
    capability = grid.column("cc")
    gpu = f"compute capability {grid.rows[0].cells[capability]}" if values and capability is not None else ""
    add_section(reading, document, values, _decimal_mark(grid, values), grid.line, gpu)
    if values and document.is_cut_at(last := grid.rows[-1].at):
        reading.note(MAY_BE_CUT, document.numbers[last])
    return reading


def _values(grid: Grid) -> Iterator[Value]:
    metric, unit, value = grid.column("metricname"), grid.column("metricunit"), grid.column("metricvalue", "average")
    if metric is not None and unit is not None and value is not None:
        for row in grid.rows:
            if column := COLUMN_OF.get(key(row.cells[metric])):
                yield Value(_launch(grid, row), column, row.cells[value], row.cells[unit], row.at)
        return
    wanted = [(grid.keys.index(header), column) for header, column in COLUMN_OF.items() if header in grid.keys]
    for row in grid.rows:
        launch = _launch(grid, row)
        yield from (Value(launch, column, row.cells[at], grid.units[at], row.at) for at, column in wanted)


def _launch(grid: Grid, row: Row) -> Launch:
    cells = {header: row.cells[grid.keys.index(header)] for header in _IDENTITY if header in grid.keys}
    calls = parse_number(re.sub(r"[.,](?=\d{3}\b)|[.,]0\b", "", cells.get("invocations", "1")))  # a whole number
    return Launch(tuple(cells.values()), cells["kernelname"], calls or 0)


def _decimal_mark(grid: Grid, values: list[Value]) -> str:
    if proven := decimal_mark(value.text for value in values):
        return proven
    # Nanoseconds are whole, so a point among them groups digits.
    points_group = any("." in value.text and value.unit.startswith("ns") for value in values)
    return "," if points_group or grid.delimiter == ";" else "."
