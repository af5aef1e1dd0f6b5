"""Cut a table out of a text, given its header line."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from analysis import units
from analysis.readers.document import Document, is_decoration
from analysis.readers.numbers import decimal_mark, split_quantity
from analysis.readers.splitting import (
    ALIGNED,
    COLLAPSED,
    cells_by_position,
    delimiter_of,
    header_unit,
    key,
    split,
    split_around_name,
    split_header,
)

STRAY_LINES = 3  # after more lines of other output than this, a row must be unmistakable

Row = tuple[int, list[str]]  # index in the document, cells


def find_headers(document: Document, hint: re.Pattern[str], *keys: str) -> Iterator[int]:
    """The lines that head a table with all these columns, in any order. `hint` is a quick first test."""
    for index, _ in document.search(hint):
        if set(keys) <= set(map(key, split_header(document.lines[index]))):
            yield index


@dataclass
class Grid:
    document: Document
    start: int
    header: list[str]
    delimiter: str
    rows: list[Row] = field(default_factory=list)
    misfits: list[int] = field(default_factory=list)  # lines that look like data but do not fit the header
    units: list[str] = field(default_factory=list)  # the time unit of each column, where it has one

    @cached_property
    def keys(self) -> list[str]:
        return [key(header) for header in self.header]

    @cached_property
    def decimal(self) -> str:
        cells = (cell for _, row in self.rows[:500] for cell in row)
        return decimal_mark(cells) or ("," if self.delimiter == ";" else ".")

    def column(self, *keys: str) -> int | None:
        return next((self.keys.index(wanted) for wanted in keys if wanted in self.keys), None)

    @property
    def end(self) -> int:
        return max([self.start, *self.misfits[-1:], *(index for index, _ in self.rows[-1:])]) + 1

    def claim(self) -> None:
        self.document.claim(self.start, self.end)


def body(document: Document, start: int, first: int = 0) -> Iterator[tuple[int, str]]:
    """The unclaimed lines below a header that hold something, from `first` on."""
    # Below a header with no prefix, a leading number or time is a cell.
    lines = document.raw if document.raw[start] == document.lines[start] else document.lines
    index = max(start, first - 1)
    while (index := index + 1) < len(lines) and not document.claimed[index]:
        line = lines[index]
        if line.count('"') % 2 and re.search(r'(?:^|[,;\t])"[^"]*$', line):  # a quoted cell may hold line breaks
            last = next((at for at in range(index + 1, min(index + 9, len(lines))) if '"' in lines[at]), index)
            if lines[last].count('"') % 2:
                line, index = " ".join(lines[index : last + 1]), last
        if not is_decoration(line.strip()):
            yield index, line


def looks_like_data(line: str, delimiter: str) -> bool:
    """A row has a number for a cell, or numbers side by side. A program's own output puts words between them."""
    cells = [] if delimiter in (ALIGNED, COLLAPSED) else split(line, delimiter)
    if len(cells) > 1 and any(map(_is_figure, cells)):
        return True
    return any(map(all, pairwise(map(_is_figure, split(line, COLLAPSED)))))


def _is_figure(cell: str) -> bool:
    """`3`, `45%` or `1.5 ms`, but not `3 passed` or `20ms/step`."""
    parts = split_quantity(cell)
    return parts is not None and len(parts[1]) <= 2


def has_number(cells: list[str]) -> bool:
    return any(split_quantity(cell) for cell in cells)


def profiler_grid(document: Document, start: int, marker: re.Pattern[str] | None = None) -> Grid:
    """Read and claim a profiler's table. `marker` matches text that may lead a line and is no cell."""

    def unmarked(line: str) -> str:
        return marker.sub(lambda match: " " * len(match[0]), line) if marker else line

    header_line = unmarked(document.lines[start])
    grid = Grid(document, start, split_header(header_line), delimiter_of(header_line))
    grid.units = [header_unit(header) for header in grid.header]
    fit = _fitter(grid, header_line)
    strays: list[int] = []
    for index, line in body(document, start):
        is_far = len(strays) > STRAY_LINES
        if is_far and grid.delimiter not in line:
            continue
        cells = fit(unmarked(line))
        if cells and _is_row(line, cells, grid, is_far):
            grid.rows.append((index, cells))
            grid.misfits += [stray for stray in strays if _is_damaged_row(document.lines[stray], stray, grid)]
            strays = []
        elif cells and not grid.rows and any(map(units.seconds_per, cells)):  # a row of units
            grid.units = cells
        elif not strays and _is_damaged_row(line, index, grid):
            grid.misfits.append(index)
        elif _starts_something_else(line, grid):
            break
        else:
            strays.append(index)
    grid.claim()
    return grid


def _is_row(line: str, cells: list[str], grid: Grid, is_far: bool) -> bool:
    if is_far and all(map(_is_figure, filter(None, cells))):  # a profiler's rows have names
        return False
    return has_number(cells) and (not (is_far or grid.delimiter == COLLAPSED) or looks_like_data(line, grid.delimiter))


def _is_damaged_row(line: str, index: int, grid: Grid) -> bool:
    may_start_row = grid.delimiter in ",;\t" or line.lstrip()[:1].isdigit()
    is_cut = may_start_row and grid.document.is_cut_at(index)
    return is_cut or (looks_like_data(line, grid.delimiter) and not line.startswith("=="))


def _starts_something_else(line: str, grid: Grid) -> bool:
    """A footer or another header. A colon marks a message, such as a warning."""
    cells = split(line, grid.delimiter)
    is_header = len(cells) >= min(len(grid.header), 4) and not has_number(cells) and ": " not in line
    return is_header or "time total:" in line.lower() or len(set(map(key, cells)).intersection(grid.keys) - {""}) > 1


def _fitter(grid: Grid, header_line: str) -> Callable[[str], list[str] | None]:
    """A function that splits a line into as many cells as the header has, or gives None."""
    width, name = len(grid.header), grid.column("name", "operation", "range")
    rule = next(filter(str.strip, grid.document.lines[grid.start + 1 : grid.start + 4]), "")
    template = rule if is_decoration(rule) and len(split(rule, ALIGNED)) == width else header_line
    optional = grid.column("rulename")  # Nsight Compute leaves these cells off most rows

    def fit(line: str) -> list[str] | None:
        cells = split(line, grid.delimiter)
        if len(cells) == width:
            return cells
        if grid.delimiter not in (ALIGNED, COLLAPSED):
            whole = len(cells) >= (optional or width) and not any(cells[width:])
            return (cells + [""] * width)[:width] if whole else None
        if grid.delimiter == ALIGNED and 2 < len(cells) < width and grid.keys[0] == "start":
            return cells_by_position(line, template)
        return None if name is None else split_around_name(line, width, name)

    return fit
