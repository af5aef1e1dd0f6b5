"""Find the tables in a text: decide which lines are headers, and what the rows below them look like."""

import re
from collections.abc import Iterator
from itertools import islice

from analysis.model import units
from analysis.model.vocabulary import mentions
from analysis.readers.tables.locate.collapsed import CollapsedLayout, collapsed_header
from analysis.readers.tables.locate.headers import upper_row
from analysis.readers.tables.values import has_value, is_broken, names_a_measure, read_cell, stands_for_a_result
from analysis.readers.text.cells import ALIGNED, COLLAPSED, cells_by_position, delimiter_of, split, split_header
from analysis.readers.text.document import Document, is_decoration
from analysis.readers.text.grid import Grid
from analysis.readers.text.scanner import MESSAGE, body, scan_past_others

_LONGEST_HEADER = 20_000
_LINES_BEFORE_ROWS = 30  # a script prints its header, and then its first run warns
_TITLE_WORDS = 3  # a cell with more is a sentence, not a heading
_DELIMITER_OR_BRACKET = re.compile(r"[|│\t;,(\[]|  ")


def find_grids(document: Document) -> Iterator[Grid]:
    """Each table in the visible lines. A table goes on until another begins."""
    index = 0
    while (index := document.hidden.find(0, index)) >= 0:
        grid = _empty_grid(document, index)
        if not grid:
            index += 1
            continue
        index = scan_past_others(grid, _layout(grid))
        if any(_has_result(grid, row.cells) for row in grid.rows):
            yield grid


class _DelimitedLayout:
    """Cells are parted by a character, or by two spaces or more."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def cells(self, line: str) -> list[str] | None:
        cells = _fit(self._grid, line)
        if not cells or _has_result(self._grid, cells):
            return cells
        return cells if len(cells) > 1 and not MESSAGE.search(line) else None

    def ends_at(self, index: int, line: str, after_gap: bool) -> bool:
        grid = self._grid
        if not grid.rows:
            return False
        if grid.delimiter == "|" and after_gap and _heads_markdown(grid.document, index):
            return True
        cells = self.cells(line)
        if cells is None:
            is_alike = delimiter_of(line) == grid.delimiter  # or only rows below it would make it a header
            return (is_alike and _is_header(line)) or _empty_grid(grid.document, index) is not None
        return not has_value(cells) and _heads_another_table(grid, cells, index, after_gap)


def _layout(grid: Grid) -> _DelimitedLayout | CollapsedLayout:
    if grid.delimiter == COLLAPSED:
        return CollapsedLayout(grid, lambda index: _empty_grid(grid.document, index) is not None)
    return _DelimitedLayout(grid)


def _empty_grid(document: Document, index: int) -> Grid | None:
    """A grid for the scanner to fill, if this line is a header with a row below it."""
    line = document.lines[index]
    header = _header_cells(document, index)
    if not header:
        return None
    delimiter = delimiter_of(line)
    if delimiter == COLLAPSED and len(header) > 1:
        return collapsed_header(document, index)
    if len(header) == 1 and not names_a_measure(header[0]):
        return None
    grid = Grid(document, index, header, "\t" if delimiter == COLLAPSED else delimiter)
    if _has_first_row(grid):
        return grid
    return collapsed_header(document, index) if delimiter == ALIGNED else None  # some columns may be one space apart


def _header_cells(document: Document, index: int) -> list[str] | None:
    line = document.lines[index]
    if len(line) > _LONGEST_HEADER or _is_prose_with_numbers(line):
        return None
    if MESSAGE.search(line) and not _has_rule_below(document, index):
        return None
    if is_decoration(line.strip()) or line.lstrip().startswith(("==", "{", "}")):
        return None
    header = split_header(line)
    if not has_value(header) and (upper := upper_row(document, index, delimiter_of(line), len(header))):
        header = list(upper.header)
    while header and not header[-1]:
        header.pop()
    if not all(header[1:]) or (has_value(header) and not _numbers_head_columns(document, index, header)):
        return None
    return header


def _has_first_row(grid: Grid) -> bool:
    """Only below a header that names a measure may other output, or cases without a result, come first."""
    is_title = any(len(cell.split()) > _TITLE_WORDS for cell in grid.header)
    patience = _LINES_BEFORE_ROWS if _is_header(grid.document.lines[grid.start]) and not is_title else 0
    strays = 0
    for index, line in islice(body(grid.document, grid.start), _LINES_BEFORE_ROWS + 1):
        _add_index_column(grid, line)
        cells = _fit(grid, line)
        if cells and _has_result(grid, cells):
            return True
        if cells and len(cells) > 1:
            if _heads_another_table(grid, cells, index, strays > 0):
                return False
        elif (strays := strays + 1) > patience or _is_header(line):
            return False
    return False


def _add_index_column(grid: Grid, line: str) -> None:
    """pandas and R give their index no heading. A decimal comma also adds a cell, but not before a measure's."""
    cells = split(line, grid.delimiter)
    if len(cells) != len(grid.header) + 1 or not cells[-1] or not grid.header[0] or not has_value(cells[1:]):
        return
    counts_rows = cells[0] == "0" or (cells[0] == "1" and not has_value(cells[1:2]))
    heads_numbers = names_a_measure(grid.header[0]) or mentions(grid.header[0], "setting", "lower_is_better")
    is_name = not has_value(cells[:1]) and heads_numbers and not MESSAGE.search(line)
    if is_name or (counts_rows and (grid.delimiter == ALIGNED or not has_value(cells[1:2]))):
        grid.header.insert(0, "")


def _has_result(grid: Grid, cells: list[str]) -> bool:
    """A number, or under a measure's heading a word such as OOM."""
    if has_value(cells):
        return True
    measured = (cell for header, cell in zip(grid.header, cells, strict=True) if names_a_measure(header))
    failures = (cell for cell in measured if stands_for_a_result(cell) or not names_a_measure(cell))
    return any(map(is_broken, failures)) and not MESSAGE.search(cells[0])


def _fit(grid: Grid, line: str) -> list[str] | None:
    cells, width = split(line, grid.delimiter), len(grid.header)
    if len(cells) == width:
        return cells
    if grid.delimiter != ALIGNED:
        return cells[:width] if len(cells) > width and not any(cells[width:]) else None
    if grid.rows and len(words := split(line, COLLAPSED)) == width and has_value(words):
        return words
    if not 1 < len(cells) < width:
        return None
    placed = cells_by_position(line, grid.document.lines[grid.start])
    return placed if placed and len(placed) == width else None


def _is_prose_with_numbers(line: str) -> bool:
    """A quick way past most of a long log."""
    return any(map(str.isdecimal, line.split())) and not _DELIMITER_OR_BRACKET.search(line)


def _numbers_head_columns(document: Document, index: int, header: list[str]) -> bool:
    """Sizes as headings show by a Markdown rule below them, or by the units that only the next row has."""
    delimiter = delimiter_of(document.lines[index])
    if delimiter in ("|", COLLAPSED):
        return delimiter == "|" and _has_rule_below(document, index)
    below = split(document.line_below(index), delimiter)[1:]
    has_units = all((cell := read_cell(text)) and units.is_unit(cell.unit) for text in below)
    return len(below) == len(header) - 1 > 0 and all(map(str.isdecimal, header[1:])) and has_units


def _has_rule_below(document: Document, index: int) -> bool:
    below = document.line_below(index).strip()
    return "--" in below and is_decoration(below)


def _heads_markdown(document: Document, index: int) -> bool:
    """A boxed table, whose rules have corners, may have one below any row."""
    return _has_rule_below(document, index) and "+" not in document.line_below(index)


def _is_header(line: str) -> bool:
    if delimiter_of(line) == COLLAPSED or MESSAGE.search(line):
        return False
    cells = split_header(line)
    return not has_value(cells) and any(map(names_a_measure, cells))


def _heads_another_table(grid: Grid, cells: list[str], index: int, after_gap: bool) -> bool:
    """A row without a number is a new header, or else a case that has no result."""
    if any(map(stands_for_a_result, cells[1:])) or _has_result(grid, cells):
        return False
    if any(map(names_a_measure, cells[1:])) or cells == grid.header or _has_rule_below(grid.document, index):
        return True
    return after_gap or not (grid.rows or any(map(names_a_measure, grid.header)))
