"""Decide whether a line heads a table, and collect its rows."""

import re

from analysis import units
from analysis.readers.document import Document, is_decoration
from analysis.readers.formats.tables.cells import has_value, is_missing, read_cell
from analysis.readers.formats.tables.collapsed import collapsed_table
from analysis.readers.formats.tables.headings import names_a_measure
from analysis.readers.grid import STRAY_LINES, Grid, body, looks_like_data
from analysis.readers.splitting import (
    ALIGNED,
    COLLAPSED,
    cells_by_position,
    delimiter_of,
    split,
    split_header,
    split_words,
)

_LONGEST_HEADER = 20_000
_LINES_BEFORE_ROWS = 30  # a script prints its header, and then its first run warns
_MESSAGE = re.compile(r": \d|:\d+: ")  # `loss: 0.25`, or a warning's file and line
_DELIMITER_OR_BRACKET = re.compile(r"[|│\t;,(\[]|  ")
_NAMED_NUMBER = re.compile(r"\W{0,4}[A-Za-z][\w ()'\"]{0,60}[:= ] ?[-+]?\d")


def table_at(document: Document, index: int) -> Grid | None:
    line = document.lines[index]
    if len(line) > _LONGEST_HEADER or _is_prose_with_numbers(line):
        return None
    if _MESSAGE.search(line) and not _has_rule_below(document, index):
        return None
    if is_decoration(line.strip()) or line.lstrip().startswith(("==", "{", "}")):
        return None
    delimiter, header = delimiter_of(line), split_header(line)
    while header and not header[-1]:
        header.pop()
    if not header or not all(header[1:]) or (has_value(header) and not _numbers_head_columns(document, index, header)):
        return None
    if delimiter == COLLAPSED and len(header) > 1:
        return collapsed_table(Grid(document, index, header, delimiter))
    if len(header) == 1 and not names_a_measure(header[0]):
        return None
    grid = _table(Grid(document, index, header, "\t" if delimiter == COLLAPSED else delimiter))
    if grid is None and delimiter == ALIGNED:  # some columns may be one space apart
        return collapsed_table(Grid(document, index, split_words(line), COLLAPSED))
    return grid


def _is_prose_with_numbers(line: str) -> bool:
    """A quick way past most of a long log."""
    return any(map(str.isdecimal, line.split())) and not _DELIMITER_OR_BRACKET.search(line)


def _numbers_head_columns(document: Document, index: int, header: list[str]) -> bool:
    """Sizes as headings show by a Markdown rule below them, or by the units that only the next row has."""
    delimiter = delimiter_of(document.lines[index])
    if delimiter in ("|", COLLAPSED):
        return delimiter == "|" and _has_rule_below(document, index)
    below = split("".join(document.lines[index + 1 : index + 2]), delimiter)[1:]
    has_units = all((cell := read_cell(text)) and units.is_unit(cell.unit) for text in below)
    return len(below) == len(header) - 1 > 0 and all(map(str.isdecimal, header[1:])) and has_units


def _has_rule_below(document: Document, index: int) -> bool:
    below = "".join(document.lines[index + 1 : index + 2]).strip()
    return "--" in below and is_decoration(below)


def _heads_markdown(document: Document, index: int) -> bool:
    """A boxed table, whose rules have corners, may have one below any row."""
    return _has_rule_below(document, index) and "+" not in document.lines[index + 1]


def _table(grid: Grid, first: int = 0) -> Grid | None:
    previous, strays = max(grid.start, first - 1), list[int]()
    for index, line in body(grid.document, grid.start, first):
        cells, after_gap = _fit(grid, line), index > previous + 1 or bool(strays)
        if is_progress := bool(cells and _is_progress_line(grid, cells)):
            cells = None
        if cells and not has_value(cells) and _heads_another_table(grid, cells, index, after_gap):
            break
        if grid.delimiter == "|" and after_gap and _heads_markdown(grid.document, index):
            break
        if cells and (has_value(cells) or len(cells) > 1):
            grid.rows.append((index, cells))
            grid.misfits += [stray for stray in strays if not grid.document.lines[stray].startswith("#")]
            strays = []
        elif not (strays or is_progress) and _is_damaged_row(grid, line, index):
            grid.misfits.append(index)
        elif len(strays) >= _patience(grid) or _is_header(line):
            break
        else:
            strays.append(index)
        previous = index
    return grid if any(has_value(cells) for _, cells in grid.rows) else None


def _patience(grid: Grid) -> int:
    """How many lines of other output may come before the next row."""
    if grid.rows:
        return STRAY_LINES
    is_title = any(len(cell.split()) > 3 for cell in grid.header)
    return _LINES_BEFORE_ROWS if _is_header(grid.document.lines[grid.start]) and not is_title else 0


def resume(grid: Grid, index: int) -> bool:
    """Go on with a table after a long run of other output, if this line is shaped like its last row.

    Single spaces prove too little, so there such a line is only reported.
    """
    (above, last), line = grid.rows[-1], grid.document.lines[index]
    if grid.delimiter not in line and len(last) > 1:
        return False
    cells = split(line, grid.delimiter)
    if len(cells) != len(last) or [has_value([cell]) for cell in cells] != [has_value([cell]) for cell in last]:
        return False
    if _MESSAGE.search(" ".join(cells)) or _is_progress_line(grid, cells):
        return False
    if grid.delimiter == COLLAPSED:
        grid.misfits.append(index)
        return False
    model = grid.document.lines[above]
    lines_up = len(line.rstrip()) == len(model.rstrip()) or line.rfind(cells[-1]) == model.rfind(last[-1])
    if grid.delimiter == ALIGNED and not lines_up:
        return False
    grid.misfits += [at for at in range(grid.end, index) if not is_decoration(grid.document.lines[at].strip())]
    _table(grid, index)
    return grid.rows[-1][0] >= index


def _fit(grid: Grid, line: str) -> list[str] | None:
    cells, width = split(line, grid.delimiter), len(grid.header)
    if grid.delimiter != ALIGNED:
        return cells[:width] if len(cells) >= width and not any(cells[width:]) else None
    if not grid.rows and len(cells) == width + 1 and cells[0] == "0":  # pandas prints an index with no heading
        grid.header.insert(0, "")
        return cells
    if len(cells) == width:
        return cells
    if len(words := split(line, COLLAPSED)) == width and has_value(words) and grid.rows:
        return words
    placed = cells_by_position(line, grid.document.lines[grid.start]) if 1 < len(cells) < width else None
    return placed if placed and len(placed) == width else None


def _is_damaged_row(grid: Grid, line: str, index: int) -> bool:
    if grid.document.is_cut_at(index):
        return bool(grid.rows) and (grid.delimiter != ALIGNED or looks_like_data(line, ALIGNED))
    cells = split(line, grid.delimiter)
    return looks_like_data(line, grid.delimiter) or (has_value(cells) and (len(cells) > 1 or len(grid.header) > 2))


def _is_progress_line(grid: Grid, cells: list[str]) -> bool:
    """`Epoch 1, loss 0.25` may fit a table by chance. After `size 64, 1.5`, though, `size 128, error 9` is a row."""
    if not (grid.rows and _NAMED_NUMBER.match(cells[0])):
        return False
    last = grid.rows[-1][1]
    misplaced = (_NAMED_NUMBER.match(cell) and has_value([above]) for cell, above in zip(cells, last, strict=True))
    return any(misplaced) and cells[0].split()[:1] != last[0].split()[:1]


def _is_header(line: str) -> bool:
    cells = split_header(line)
    is_prose = delimiter_of(line) == COLLAPSED or _MESSAGE.search(line)
    return not (is_prose or has_value(cells)) and any(map(names_a_measure, cells))


def _heads_another_table(grid: Grid, cells: list[str], index: int, after_gap: bool) -> bool:
    """A row without a number is a new header, or else a case that has no result."""
    if any(map(is_missing, cells[1:])):
        return False
    if any(map(names_a_measure, cells[1:])) or cells == grid.header or _has_rule_below(grid.document, index):
        return True
    return after_gap or not (grid.rows or any(map(names_a_measure, grid.header)))
