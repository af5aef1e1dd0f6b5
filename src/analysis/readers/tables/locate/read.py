"""Find anyone's tables in a text. Their columns get roles later, when all of a side's tables are known."""

import re

from analysis.readers.duplicates import find_duplicates
from analysis.readers.reading import QUOTED_CHARACTERS, Reading, remark
from analysis.readers.tables.locate.from_grid import read_grid
from analysis.readers.tables.locate.grids import find_grids
from analysis.readers.tables.locate.named_lines import read_named_lines, read_pairs
from analysis.readers.tables.locate.records import read_records
from analysis.readers.text.cells import COLLAPSED
from analysis.readers.text.crashes import read_crash
from analysis.readers.text.document import Document
from analysis.readers.text.grid import Grid

_PROFILERS_HEADER = re.compile(r"time%.*(totaltime|calls)|metricunit|selfcpu|totaldurationns")


def read(document: Document) -> list[Reading]:
    """JSON records and tables; or, in a text with nothing else, lines such as `name: 12.5 ms`. Also a crash."""
    has_other_data = any(document.hidden)
    readings = list(read_records(document))
    readings += read_grids(document.without(lines for reading in readings for lines in reading.taken))
    sheets = [sheet for reading in readings for sheet in reading.sheets]
    if not has_other_data and not any(sheet.suggests_timings for sheet in sheets):
        readings = read_pairs(document) or read_named_lines(document) or readings
    elif not has_other_data:
        readings += _unread_named_lines(document.without(lines for reading in readings for lines in reading.taken))
    for sheet in sheets:
        sheet.is_beside_other_data = has_other_data
    return readings + read_crash(document.without(lines for reading in readings for lines in reading.taken))


def _unread_named_lines(rest: Document) -> list[Reading]:
    """A table is mostly a summary of such lines, so they are no doubt."""
    if rest.is_used_up():
        return []
    message = "Beside a table, lines such as “{}” are not read. Put them in a file of their own."
    firsts = (rest.lines[reading.taken[0].start].strip() for reading in read_named_lines(rest))
    return [remark(rest.source, message.format(text[:QUOTED_CHARACTERS])) for text in firsts]


def read_grids(document: Document) -> list[Reading]:
    """Each delimited or aligned table that holds numbers, but no second copy of one."""
    readings, floor = [], 0
    for grid in find_grids(document):
        if _PROFILERS_HEADER.search(" ".join(grid.keys)):
            message = "Skipped a profiler's table that is not as its tool prints it. Remove any prefix from its lines."
            readings.append(remark(document.source, message, grid.line, doubt=True))
            continue
        reading = read_grid(grid, floor)
        if _is_table(grid, reading):
            readings.append(reading)
            floor = grid.end
    tables = [reading for reading in readings if reading.sheets]
    for position, duplicate in find_duplicates([reading.sheets[0] for reading in tables]).items():
        if duplicate.is_copy:
            copy = tables[position]
            copy.notes = []
            copy.note("Not counted again: a second copy of a table.", copy.sheets.pop().line)
    return readings


def _is_table(grid: Grid, reading: Reading) -> bool:
    """Words and numbers with single spaces between them may be just prose."""
    (sheet,) = reading.sheets
    has_values = any(column.holds_numbers for column in sheet.columns[1:])
    return sheet.suggests_timings or (has_values and grid.delimiter != COLLAPSED)
