"""Turn the rows that the scanner found into a sheet, with its title, upper header and sections."""

import re
from collections import defaultdict

from analysis.model.wording import number
from analysis.readers.reading import Reading
from analysis.readers.tables.locate.headers import upper_row
from analysis.readers.tables.sheet import Column, Sheet
from analysis.readers.tables.values import has_value, is_missing, read_cell
from analysis.readers.text.grid import SAMPLED_ROWS, Grid, Row
from analysis.readers.text.numbers import decimal_mark, split_quantity
from analysis.readers.text.scanner import MESSAGE

_LONGEST_SECTION = 80  # characters; a longer line is a message
_EMPHASIS = re.compile(r"^\W{0,3}(\*\*|__|#|\[|==|--)|:\W{0,20}$")
_ROWS_WITH_USUAL_DECIMALS = 3


def read_grid(grid: Grid, floor: int) -> Reading:
    """A reading with the grid's one sheet, and a doubt for each line inside it that is no row."""
    reading, document = grid.reading(), grid.document
    upper = upper_row(document, grid.start, grid.delimiter, len(grid.header))
    sections = _sections(grid)
    strays = [index for index in grid.interruptions if index not in sections and document.lines[index][:1] != "#"]
    grid.report(reading, sorted({*grid.damaged, *strays}))
    rows = _without_cut_row(grid, [row for row in grid.rows if row.at not in sections], reading)

    texts = ([row.cells[column] for row in rows] for column in range(len(grid.header)))
    uppers = upper.spans if upper else [""] * len(grid.header)
    columns = [Column(*parts, grid.decimal) for parts in zip(grid.header, texts, uppers, strict=True)]
    if sections:
        columns.append(Column("section", _section_of_each(rows, sections)))
    top = upper.at if upper else grid.start
    lines = [document.numbers[row.at] for row in rows]
    sheet = Sheet(document.source, grid.line, columns, lines, _title(grid, top, floor), document.file_label(grid.start))
    sheet.used = (range(document.numbers[top], document.numbers[grid.end - 1] + 1),)
    _note_unclear_mark(grid, sheet, reading)
    reading.sheets.append(sheet)
    return reading


def _title(grid: Grid, top: int, floor: int) -> str:
    """The nearest Markdown heading, or else the line above."""
    above = list(grid.document.above(top, floor))
    return next((line for line in above if line.startswith("#")), "".join(above[:1])).strip('#*:,;"\t ')


def _sections(grid: Grid) -> dict[int, str]:
    """The lines that only head the rows below them, by index: they stand out, or the same cases come under several."""
    ending_blank = (row for row in grid.rows[:-1] if len(row.cells) > 1 and not row.cells[-1])
    lone = {row.at: row.cells[0] for row in ending_blank if not any(row.cells[1:])}
    between = {index: grid.document.lines[index] for index in grid.interruptions}
    between = {
        index: text for index, text in between.items() if len(text) < _LONGEST_SECTION and not MESSAGE.search(text)
    }
    if min(between, default=0) > grid.rows[0].at:  # other output, unless it stands out
        between = {index: text for index, text in between.items() if _EMPHASIS.search(text)}
    names = {index: text.strip(" \t|*_#:=-[]") for index, text in sorted((lone | between).items())}
    rows = [row for row in grid.rows if row.at not in names]
    if not names or not rows:
        return {}
    if all(_EMPHASIS.search(grid.document.lines[index]) for index in names) and min(names) < rows[0].at:
        return names
    under = defaultdict(set)
    for row, section in zip(rows, _section_of_each(rows, names), strict=True):
        under[row.cells[0]].add(section)
    return names if sum(len(found) > 1 for found in under.values()) > len(under) / 2 else {}


def _section_of_each(rows: list[Row], sections: dict[int, str]) -> list[str]:
    found, current, upcoming = [], "", sorted(sections, reverse=True)
    for row in rows:
        while upcoming and upcoming[-1] < row.at:
            current = sections[upcoming.pop()]
        found.append(current)
    return found


def _without_cut_row(grid: Grid, rows: list[Row], reading: Reading) -> list[Row]:
    """A file that ends in a digit may be cut in mid-number. It surely is if every other row has more decimals."""
    others, index, cells = rows[:-1], rows[-1].at, rows[-1].cells
    if not grid.document.is_cut_at(index) or grid.document.lines[index][-1] in '|" \t':
        return rows
    is_number = has_value(cells[-1:]) and cells[-1][-1].isdigit()
    usual = {_decimals(row.cells[-1], grid) for row in others if not is_missing(row.cells[-1])}
    if (
        is_number
        and len(others) >= _ROWS_WITH_USUAL_DECIMALS
        and len(usual) == 1
        and _decimals(cells[-1], grid) < min(usual)
    ):
        grid.report(reading, [index])
        return others
    message = f"The file ends without a line break, so its last value, “{cells[-1]}”, may be cut off."
    reading.note(message, grid.document.numbers[index], doubt=is_number)
    return rows


def _decimals(text: str, grid: Grid) -> int:
    return len(text.partition(grid.decimal)[2])


def _note_unclear_mark(grid: Grid, sheet: Sheet, reading: Reading) -> None:
    """`1,234` could be read either way, unless another cell shows the decimal mark."""
    if decimal_mark(cell for row in grid.rows[:SAMPLED_ROWS] for cell in row.cells):
        return
    mark = "." if grid.delimiter == ";" else ","  # the one that this kind of file leaves in doubt
    for column in (column for column in sheet.columns[-max(len(sheet.columns) - 1, 1) :] if column.holds_numbers):
        for text, line in zip(column.texts[:SAMPLED_ROWS], sheet.lines, strict=False):
            numeral, _ = split_quantity(text) or ("", "")
            if mark in numeral:
                cell = read_cell(text, column.decimal)
                message = f"“{text}” could be a decimal or grouped digits; it is read as"
                advice = "Write the numbers with a decimal point and no grouping to settle it."
                reading.note(f"{message} {number(cell.value) if cell else 'neither'}. {advice}", line, doubt=True)
                return
