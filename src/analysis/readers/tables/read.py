"""Tables as people publish them: CSV, TSV, Markdown or aligned text, long or wide, times or rates."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from analysis.model.wording import number
from analysis.readers.duplicates import find_duplicates
from analysis.readers.reading import Reading
from analysis.readers.tables.columns import Column, describe_columns
from analysis.readers.tables.find import find_grids
from analysis.readers.tables.headings import PERCENTILE
from analysis.readers.tables.ratios import check_ratios
from analysis.readers.tables.values import is_missing, read_cell
from analysis.readers.text.cells import COLLAPSED
from analysis.readers.text.document import Document
from analysis.readers.text.grid import Grid, Row
from analysis.readers.text.numbers import decimal_mark, split_quantity


@dataclass
class _Table:
    grid: Grid
    columns: list[Column]
    title: str

    @property
    def measures(self) -> list[Column]:
        return [column for column in self.columns if column.role == "measure"]

    @property
    def is_surely_timings(self) -> bool:
        return any(column.metric in ("time", "rate") for column in self.measures)

    def fingerprint(self) -> Hashable:
        part = self.grid.document.file_label(self.grid.start)
        return (*part.values(), *self.grid.keys, *sorted(tuple(row.cells) for row in self.grid.rows))

    def values(self) -> Iterator[float]:
        cells = (column.read(row.cells[column.index]) for row in self.grid.rows for column in self.measures)
        return (cell.value for cell in cells if cell)

    def labels(self, cells: list[str]) -> dict[str, str]:
        return {column.name: column.label(cells[column.index]) for column in self.columns if column.role == "label"}


def read(document: Document) -> list[Reading]:
    found = Reading(document.source)
    tables = _find_tables(document, found)
    if any(document.hidden) or any(table.is_surely_timings for table in tables):
        for table in tables:
            if not table.is_surely_timings:
                found.note("Skipped a table with no column of times or rates.", document.numbers[table.grid.start])
        tables = [table for table in tables if table.is_surely_timings]
    by_part, matches = defaultdict(list), find_duplicates(tables)
    for position, table in enumerate(tables):
        if position in matches and matches[position].is_copy:
            found.note("Not counted again: a second copy of a table.", document.numbers[table.grid.start])
        else:
            by_part[tuple(document.file_label(table.grid.start).items())].append(table)
    for part_labels, siblings in by_part.items():
        titled = _titles_tell_apart(siblings)
        for table in siblings:
            _read_table(table, dict(part_labels) | ({"table": table.title} if titled else {}), found)
    return [found]


def _find_tables(document: Document, found: Reading) -> list[_Table]:
    tables, floor = [], 0
    for grid in find_grids(document):
        if re.search(r"time%.*(totaltime|calls)|metricunit|selfcpu|totaldurationns", " ".join(grid.keys)):
            message = "Skipped a profiler's table that is not as its tool prints it. Remove any prefix from its lines."
            found.note(message, document.numbers[grid.start], doubt=True)
            continue
        above = list(document.above(grid.start, floor))
        title = next((line for line in above if line.startswith("#")), "".join(above[:1])).strip("#*:,; ")
        table = _Table(grid, describe_columns(grid, title), title)
        # Words and numbers with single spaces between them may be just prose.
        if table.is_surely_timings or (table.measures and grid.delimiter != COLLAPSED and len(grid.header) > 1):
            floor = grid.end
            tables.append(table)
    return tables


def _titles_tell_apart(tables: list[_Table]) -> bool:
    """Whether tables with different titles hold the same cases, which must then not pass for repeats."""
    if len({table.title for table in tables}) < 2:
        return False
    cases = Counter(
        case
        for table in tables
        for case in {
            (column.series, *table.labels(cells).values()) for _, cells in table.grid.rows for column in table.measures
        }
    )
    return max(cases.values()) > 1


def _read_table(table: _Table, context: dict[str, str], found: Reading) -> None:
    grid, document, measures = table.grid, table.grid.document, table.measures
    headings = {index for index in grid.interruptions if document.lines[index].startswith("#")}
    grid.report(found, sorted({*grid.damaged, *grid.interruptions} - headings))
    _note_assumptions(table, found)
    rows = _without_cut_row(table, found)
    _fill_down(table, found)
    by_role = {column.role: column.index for column in table.columns}
    for index, cells in rows:
        line, labels = document.numbers[index], context | table.labels(cells)
        own = {role: cells[by_role[role]] for role in ("unit", "metric", "statistic") if role in by_role}
        for column in measures:
            cell = column.read(cells[column.index])
            unit = cell and (cell.unit or column.unit or own.get("unit", ""))
            if is_missing(cells[column.index]):
                found.note(f"No value for {grid.header[column.index]}.", line)
            elif cell is None or not column.accepts(unit or ""):
                found.unreadable(document.lines[index], line)
            else:
                metric, unit = column.metric_for(unit or "", own.get("metric", "")), unit or ""
                case = labels | {"series": column.series} if column.series else labels
                statistic = own.get("statistic") or column.statistic or ("sample" if cell.spread is None else "mean")
                if PERCENTILE.fullmatch(statistic):  # a question of its own, not another estimate of the typical value
                    metric, statistic = statistic, "sample"
                found.measure(case, metric, cell.value, unit, statistic, line)
                if cell.spread is not None:
                    found.measure(case, metric, cell.spread, cell.spread_unit or unit, "stddev", line)
    check_ratios(grid, rows, table.columns, found)


def _fill_down(table: _Table, found: Reading) -> None:
    """People leave a leading label blank to mean "as above"."""
    leading = [column.index for column in table.columns if column.role == "label" and column.index < 3]
    filled = []
    for (_, above), (index, cells) in pairwise(table.grid.rows if "statistic" not in table.grid.keys else []):
        for column in leading:
            if cells[column] or not above[column]:
                break
            cells[column] = above[column]
            filled.append(index)
    if filled:
        found.note("Blank labels are taken to repeat the row above.", table.grid.document.numbers[filled[0]])


def _note_assumptions(table: _Table, found: Reading) -> None:
    grid = table.grid
    for header in (grid.header[column.index] for column in table.columns if column.role == "difference"):
        found.note(f"The column “{header}” is taken for a difference, and not used.", grid.document.numbers[grid.start])
    if decimal_mark(cell for _, cells in grid.rows[:500] for cell in cells):
        return
    mark = "." if grid.delimiter == ";" else ","  # the one that this kind of file leaves in doubt
    for column in table.measures:
        for index, cells in grid.rows[:500]:
            if mark in (split_quantity(cells[column.index]) or ("",))[0]:
                value = read_cell(cells[column.index], column.decimal)
                message = f"“{cells[column.index]}” could be a decimal or grouped digits; it is read as"
                advice = "Write the numbers with a decimal point and no grouping to settle it."
                reading = number(value.value) if value else "neither"
                found.note(f"{message} {reading}. {advice}", grid.document.numbers[index], doubt=True)
                return


def _without_cut_row(table: _Table, found: Reading) -> list[Row]:
    """A file that ends in a digit may be cut in mid-number. It surely is if every other row has more decimals."""
    grid, last = table.grid, table.columns[-1]
    *others, (index, cells) = grid.rows
    if not grid.document.is_cut_at(index) or grid.document.lines[index][-1] in '|" \t':
        return grid.rows

    def decimals(row: list[str]) -> int:
        return len(row[-1].partition(last.decimal)[2])

    usual = {decimals(row) for _, row in others}
    if last.role == "measure" and len(others) > 2 and len(usual) == 1 and decimals(cells) < min(usual):
        grid.report(found, [index])
        return others
    message = f"The file ends without a line break, so its last value, “{cells[-1]}”, may be cut off."
    found.note(message, grid.document.numbers[index], doubt=last.role == "measure" and cells[-1][-1:].isdigit())
    return grid.rows
