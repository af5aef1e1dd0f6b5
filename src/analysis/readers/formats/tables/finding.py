"""Decide whether a line heads a table, and collect its rows."""

import re
from collections import Counter

from analysis import units
from analysis.readers.document import Document, is_decoration
from analysis.readers.formats.tables.cells import is_missing, read_cell
from analysis.readers.formats.tables.headings import RATIO, names_a_measure
from analysis.readers.grid import Grid, body, looks_like_data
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
_DELIMITER_OR_BRACKET = re.compile(r"[|│\t;,(\[]|  ")
_NAMED_NUMBER = re.compile(r"\W{0,4}[A-Za-z][\w ()'\"]{0,60}[:= ] ?[-+]?\d")


def table_at(document: Document, index: int) -> Grid | None:
    line = document.lines[index]
    if len(line) > _LONGEST_HEADER or _is_prose_with_numbers(line):
        return None
    if is_decoration(line.strip()) or line.lstrip().startswith(("==", "{", "}")):
        return None
    delimiter, header = delimiter_of(line), split_header(line)
    while header and not header[-1]:
        header.pop()
    if not header or not all(header[1:]) or (_has_value(header) and not _numbers_head_columns(document, index, header)):
        return None
    if delimiter == COLLAPSED and len(header) > 1:
        return _collapsed_table(Grid(document, index, header, delimiter))
    if len(header) == 1 and not names_a_measure(header[0]):
        return None
    grid = _table(Grid(document, index, header, "\t" if delimiter == COLLAPSED else delimiter))
    if grid is None and delimiter == ALIGNED:  # some columns may be one space apart
        return _collapsed_table(Grid(document, index, split_words(line), COLLAPSED))
    return grid


def _is_prose_with_numbers(line: str) -> bool:
    """A quick way past most of a long log."""
    return any(map(str.isdecimal, line.split())) and not _DELIMITER_OR_BRACKET.search(line)


def _has_value(cells: list[str]) -> bool:
    return any(cell[:1] in "0123456789.+-~" and (read_cell(cell) or read_cell(cell, ",")) for cell in cells)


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


def _table(grid: Grid) -> Grid | None:
    previous, strays = grid.start, list[int]()
    for index, line in body(grid.document, grid.start):
        cells, after_gap = _fit(grid, line), index > previous + 1 or bool(strays)
        if cells and _is_progress_line(grid, cells):
            cells = None
        if cells and not _has_value(cells) and _heads_another_table(grid, cells, index, after_gap):
            break
        if grid.delimiter == "|" and _has_rule_below(grid.document, index) and grid.rows and after_gap:
            break
        if cells and (_has_value(cells) or len(cells) > 1):
            grid.rows.append((index, cells))
            grid.misfits += [stray for stray in strays if not grid.document.lines[stray].startswith("#")]
            strays = []
        elif _is_damaged_row(grid, line, index) and not strays:
            grid.misfits.append(index)
        elif len(strays) > 2 or not grid.rows or _is_header(line):
            break
        else:
            strays.append(index)
        previous = index
    return grid if any(_has_value(cells) for _, cells in grid.rows) else None


def _fit(grid: Grid, line: str) -> list[str] | None:
    cells, width = split(line, grid.delimiter), len(grid.header)
    if grid.delimiter != ALIGNED:
        return cells[:width] if len(cells) >= width and not any(cells[width:]) else None
    if not grid.rows and len(cells) == width + 1 and cells[0] == "0":  # pandas prints an index with no heading
        grid.header.insert(0, "")
        return cells
    if len(cells) == width:
        return cells
    if len(words := split(line, COLLAPSED)) == width and _has_value(words) and grid.rows:
        return words
    placed = cells_by_position(line, grid.document.lines[grid.start]) if 1 < len(cells) < width else None
    return placed if placed and len(placed) == width else None


def _is_damaged_row(grid: Grid, line: str, index: int) -> bool:
    if grid.document.is_cut_at(index):
        return bool(grid.rows) and (grid.delimiter != ALIGNED or looks_like_data(line, ALIGNED))
    cells = split(line, grid.delimiter)
    return looks_like_data(line, grid.delimiter) or (_has_value(cells) and (len(cells) > 1 or len(grid.header) > 2))


def _is_progress_line(grid: Grid, cells: list[str]) -> bool:
    """`Epoch 1, loss 0.25` may fit a table by chance. After `size 64, 1.5`, though, `size 128, error 9` is a row."""
    if not grid.rows or not all(map(_NAMED_NUMBER.match, cells)):
        return False
    return cells[0].split()[:1] != grid.rows[-1][1][0].split()[:1]


def _is_header(line: str) -> bool:
    cells = split_header(line)
    return delimiter_of(line) != COLLAPSED and not _has_value(cells) and any(map(names_a_measure, cells))


def _heads_another_table(grid: Grid, cells: list[str], index: int, after_gap: bool) -> bool:
    """A row without a number is a new header, or else a case that has no result."""
    if any(map(is_missing, cells[1:])):
        return False
    if any(map(names_a_measure, cells[1:])) or cells == grid.header or _has_rule_below(grid.document, index):
        return True
    return after_gap or not (grid.rows or any(map(names_a_measure, grid.header)))


def _collapsed_table(grid: Grid) -> Grid | None:
    """A table whose columns are one space apart, as a web page copies. Cells and headings may hold spaces too."""
    if not any(map(names_a_measure, grid.header)) or any(word.endswith((":", ".")) for word in grid.header):
        return None
    lines: list[tuple[int, list[str]]] = []
    for index, line in body(grid.document, grid.start):
        words = split(line, COLLAPSED)
        if len(words) < 2 or not _has_value(words):
            break
        if lines and not (_has_value(words[-2:]) or words[0] == lines[-1][1][0] or is_missing(words[-1])):
            break
        lines.append((index, words))
    if not lines:
        return None
    width = min(len(grid.header), Counter(len(words) for _, words in lines).most_common(1)[0][0])
    if width < len(grid.header):
        grid.header[width - 1 :] = [" ".join(grid.header[width - 1 :])]
        if not RATIO.search(grid.header[-1]):
            return None
    regular = [words for _, words in lines if len(words) == width]
    seen = [set(column) for column in zip(*regular, strict=True)]
    numeric = [_has_value([word]) for word in regular[0]] if regular else []
    for index, words in lines:
        if cells := words if len(words) == width else _merge_surplus(words, seen, numeric):
            grid.rows.append((index, cells))
        else:
            grid.misfits.append(index)
    return grid if len(grid.rows) > len(grid.misfits) else None


def _merge_surplus(words: list[str], seen: list[set[str]], numeric: list[bool]) -> list[str] | None:
    """Give the extra words to the one text column that leaves the rest of the row most like the other rows."""
    surplus = len(words) - len(numeric)
    scored = []
    for column in (column for column, is_number in enumerate(numeric[:60]) if surplus > 0 and not is_number):
        cells = [*words[:column], " ".join(words[column : column + surplus + 1]), *words[column + surplus + 1 :]]
        if all(re.match(r"[\d.+-]", cell) for cell, is_number in zip(cells, numeric, strict=True) if is_number):
            scored.append((sum(cell in known for cell, known in zip(cells, seen, strict=True)), cells))
    scored.sort(reverse=True)
    return scored[0][1] if len(scored) == 1 or (scored and scored[0][0] > scored[1][0]) else None
