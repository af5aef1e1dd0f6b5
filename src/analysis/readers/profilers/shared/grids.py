"""Find a profiler's tables by their headers, and split their rows."""

import re
from collections.abc import Iterator

from analysis.kernels.names import is_cut
from analysis.model import units
from analysis.readers.text import cells as splitting
from analysis.readers.text.cells import ALIGNED, COLLAPSED, key, split, split_header
from analysis.readers.text.document import Document, is_decoration
from analysis.readers.text.grid import Grid, Row
from analysis.readers.text.numbers import split_quantity
from analysis.readers.text.scanner import body, looks_like_data, scan

_OFTEN_EMPTY = {"overloadname", "sourcelocation", "inputshapes"}  # columns of PyTorch's table
_HEADER_CELLS = 4  # so many cells without a number are a header, not a message


def find_headers(document: Document, hint: re.Pattern[str], *keys: str) -> Iterator[int]:
    """The lines that head a table with all these columns, in any order. `hint` is a quick test of their words."""
    for index in document.search_words(hint):
        if set(keys) <= set(map(key, split_header(document.lines[index]))):
            yield index


def profiler_grid(document: Document, start: int, marker: re.Pattern[str] | None = None) -> Grid:
    """The table below a header. `marker` matches text that may lead a line and is no cell."""
    layout = _ProfilerLayout(document, start, marker)
    grid, first = layout.grid, 0
    grid.units = [splitting.header_unit(header) for header in grid.header]
    index, line = next(body(document, start), (start, ""))
    if row_of_units := layout.units_in(line):
        grid.units, first = row_of_units, index + 1
    scan(grid, layout, first)
    return grid


def is_cut_row(grid: Grid, row: Row, *time_columns: int | None) -> bool:
    """Whether the file ends in this row's time, or plainly in the middle of its name."""
    if not grid.document.is_cut_at(row.at):
        return False
    last = row.cells[-1]
    has_open_quote = grid.document.lines[row.at].count('"') % 2 == 1
    has_open_bracket = last.count("(") + last.count("[") > last.count(")") + last.count("]") and not is_cut(last)
    return len(row.cells) - 1 in time_columns or has_open_quote or has_open_bracket


class _ProfilerLayout:
    def __init__(self, document: Document, start: int, marker: re.Pattern[str] | None) -> None:
        self._marker = marker
        header_line = self._unmarked(document.lines[start])
        self.grid = Grid(document, start, split_header(header_line), splitting.delimiter_of(header_line))
        self._width = len(self.grid.header)
        rule = next(filter(str.strip, document.lines[start + 1 : start + 4]), "")
        is_ruled = is_decoration(rule) and len(split(rule, ALIGNED)) == self._width
        self._template = rule if is_ruled else header_line
        self._name = self.grid.column("name", "operation", "range")
        self._has_empty_cells = self.grid.keys[:1] == ["start"] or not _OFTEN_EMPTY.isdisjoint(self.grid.keys)
        self._least_cells = self.grid.column("rulename") or self._width  # Nsight Compute leaves the rest off most rows

    def cells(self, line: str) -> list[str] | None:
        cells = self._split(self._unmarked(line))
        if not cells or not _has_number(cells):
            return None
        if self.grid.delimiter == COLLAPSED and not looks_like_data(line, COLLAPSED):
            return None
        return cells

    def ends_at(self, index: int, line: str, after_gap: bool) -> bool:
        """A footer or another header. A colon marks a message, such as a warning."""
        cells = split(line, self.grid.delimiter)
        if "time total:" in line.lower():
            return True
        if _has_number(cells) or self.grid.document.is_cut_at(index):
            return False
        if len(cells) < min(self._width, 2):
            return False
        is_header = len(cells) >= min(self._width, _HEADER_CELLS) and ": " not in line
        return is_header or len(set(map(key, cells)).intersection(self.grid.keys) - {""}) > 1

    def units_in(self, line: str) -> list[str] | None:
        """The cells of a row that gives each column's unit."""
        cells = self._split(line)
        return cells if cells and not _has_number(cells) and any(map(units.seconds_per, cells)) else None

    def _split(self, line: str) -> list[str] | None:
        cells, delimiter = split(line, self.grid.delimiter), self.grid.delimiter
        if len(cells) == self._width:
            return cells
        if delimiter not in (ALIGNED, COLLAPSED):
            is_whole = len(cells) >= self._least_cells and not any(cells[self._width :])
            return (cells + [""] * self._width)[: self._width] if is_whole else None
        if delimiter == ALIGNED and 2 < len(cells) < self._width and self._has_empty_cells:
            return splitting.cells_by_position(line, self._template)
        if self._name is None:
            return None
        return splitting.split_around_name(line, self._width, self._name)

    def _unmarked(self, line: str) -> str:
        if not self._marker or not self._marker.search(line):
            return line
        return self._marker.sub(lambda match: " " * len(match[0]), line)


def _has_number(cells: list[str]) -> bool:
    return any(map(split_quantity, cells))
