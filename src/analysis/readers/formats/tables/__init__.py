"""Tables as people publish them: CSV, TSV, Markdown or aligned text, long or wide, times or rates."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise

from analysis import units
from analysis.readers.copies import find_matches, is_precise
from analysis.readers.document import Document
from analysis.readers.formats.tables.cells import is_missing, read_cell
from analysis.readers.formats.tables.columns import Column, describe_columns
from analysis.readers.formats.tables.finding import resume, table_at
from analysis.readers.formats.tables.headings import PERCENTILE
from analysis.readers.formats.tables.ratios import check_ratios
from analysis.readers.found import Found
from analysis.readers.grid import Grid
from analysis.readers.numbers import decimal_mark, split_quantity
from analysis.readers.splitting import COLLAPSED
from analysis.readers.summaries import report_misfits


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

    @property
    def content(self) -> tuple[Hashable, bool]:
        """For `find_matches`."""
        rows, part = [cells for _, cells in self.grid.rows], self.grid.document.file_label(self.grid.start)
        read = (read_cell(cells[column.index], column.decimal) for cells in rows for column in self.measures)
        fingerprint = (*part.values(), *self.grid.keys, *sorted(map(tuple, rows)))
        return fingerprint, is_precise(cell.value for cell in read if cell)

    def labels(self, cells: list[str]) -> dict[str, str]:
        return {column.name: column.label(cells[column.index]) for column in self.columns if column.role == "label"}


def read(document: Document, found: Found) -> None:
    tables = _find_tables(document, found)
    if found.size or any(table.is_surely_timings for table in tables):
        for table in tables:
            if not table.is_surely_timings:
                found.note("Skipped a table with no column of times or rates.", document.numbers[table.grid.start])
        tables = [table for table in tables if table.is_surely_timings]
    by_part, matches = defaultdict(list), find_matches([table.content for table in tables] if len(tables) > 1 else [])
    for position, table in enumerate(tables):
        if position in matches and matches[position].is_copy:
            found.note("Not counted again: a second copy of a table.", document.numbers[table.grid.start])
        else:
            by_part[tuple(document.file_label(table.grid.start).items())].append(table)
    for part_labels, siblings in by_part.items():
        titled = _titles_tell_apart(siblings)
        for table in siblings:
            _read_table(table, dict(part_labels) | ({"table": table.title} if titled else {}), found)


def _find_tables(document: Document, found: Found) -> list[_Table]:
    tables = []
    for grid in _grids(document):
        if re.search(r"time%.*(totaltime|calls)|metricunit|selfcpu|totaldurationns", " ".join(grid.keys)):
            message = "Skipped a profiler's table that is not as its tool prints it. Remove any prefix from its lines."
            found.note(message, document.numbers[grid.start], doubt=True)
            continue
        above = list(document.above(grid.start))
        title = next((line for line in above if line.startswith("#")), "".join(above[:1])).strip("#*:,; ")
        table = _Table(grid, describe_columns(grid, title), title)
        # Words and numbers with single spaces between them may be just prose.
        if table.is_surely_timings or (table.measures and grid.delimiter != COLLAPSED and len(grid.header) > 1):
            grid.claim()
            tables.append(table)
    return tables


def _grids(document: Document) -> list[Grid]:
    """A table stays open to more rows until another table, or another reader's lines, begin."""
    grids, is_open, index = list[Grid](), False, 0
    while (start := document.claimed.find(0, index)) >= 0:
        is_open, index = is_open and start == index, start + 1
        if grid := table_at(document, start):
            grids.append(grid)
            is_open = True
        elif not (is_open and resume(grids[-1], start)):
            continue
        index = grids[-1].end
    return grids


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


def _read_table(table: _Table, context: dict[str, str], found: Found) -> None:
    grid, document, measures = table.grid, table.grid.document, table.measures
    report_misfits(grid, found, grid.misfits)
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


def _fill_down(table: _Table, found: Found) -> None:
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


def _note_assumptions(table: _Table, found: Found) -> None:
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
                reading = units.number(value.value) if value else "neither"
                found.note(f"{message} {reading}. {advice}", grid.document.numbers[index], doubt=True)
                return


def _without_cut_row(table: _Table, found: Found) -> list[tuple[int, list[str]]]:
    """A file that ends in a digit may be cut in mid-number. It surely is if every other row has more decimals."""
    grid, last = table.grid, table.columns[-1]
    *others, (index, cells) = grid.rows
    if not grid.document.is_cut_at(index) or grid.document.lines[index][-1] in '|" \t':
        return grid.rows

    def decimals(row: list[str]) -> int:
        return len(row[-1].partition(last.decimal)[2])

    usual = {decimals(row) for _, row in others}
    if last.role == "measure" and len(others) > 2 and len(usual) == 1 and decimals(cells) < min(usual):
        report_misfits(grid, found, [index])
        return others
    message = f"The file ends without a line break, so its last value, “{cells[-1]}”, may be cut off."
    found.note(message, grid.document.numbers[index], doubt=last.role == "measure" and cells[-1][-1:].isdigit())
    return grid.rows
