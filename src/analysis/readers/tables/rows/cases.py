"""The labels of each row of a table."""

import math
from collections import Counter

from analysis.model.errors import InputError
from analysis.readers.reading import Reading
from analysis.readers.tables.rows.measures import Measure
from analysis.readers.tables.sheet import Column, Sheet

_LEADING_COLUMNS = 3  # only these are left blank to mean "as above"
_SUM_ROUNDING = 0.005


def row_labels(sheet: Sheet, columns: list[Column], measures: list[Measure], reading: Reading) -> list[dict[str, str]]:
    """Label names are in lower case, and stay distinct from each other and from those that measures add."""
    values = [list(column.labels) for column in columns]
    leading = [own for column, own in zip(columns, values, strict=True) if column in sheet.columns[:_LEADING_COLUMNS]]
    if any("" in own for own in leading) and not any(column.header == "statistic" for column in sheet.columns):
        _fill_blanks(leading, measures, sheet, reading)
    _check_encoding(values, sheet)
    names = _names(sheet, columns, measures)
    rows = list(zip(*values, strict=True)) or [()] * len(sheet.lines)
    cases = {row: sheet.part | dict(zip(names, row, strict=True)) for row in dict.fromkeys(rows)}  # repeats share one
    return [cases[row] for row in rows]


def _names(sheet: Sheet, columns: list[Column], measures: list[Measure]) -> list[str]:
    taken = {name for name in ("series", "group") if any(getattr(measure, name) for measure in measures)}
    taken |= sheet.part.keys()
    names = []
    for column in columns:
        name = column.header.lower() or "name"
        names.append(f"{name} {sheet.columns.index(column) + 1}" if name in taken else name)
        taken.add(name)
    return names


def _fill_blanks(leading: list[list[str]], measures: list[Measure], sheet: Sheet, reading: Reading) -> None:
    """A blank leading label repeats the row above, unless the row sums up the others."""
    filled = []
    for row in range(1, len(sheet.lines)):
        if not any(values[row] for values in leading) and (summary := _summary_name(row, measures)):
            leading[0][row] = summary
            continue
        for values in leading:
            if values[row] or not values[row - 1]:
                break
            values[row] = values[row - 1]
            filled.append(sheet.lines[row])
    if filled:
        reading.note("Blank labels are taken to repeat the row above.", filled[0])


def _summary_name(row: int, measures: list[Measure]) -> str:
    """`total` or `average`, if this is the last row and is that of those above it."""
    cells = next((measure.column.cells for measure in measures if measure.is_main), [])
    if row != len(cells) - 1 or not (own := cells[row]):
        return ""
    parts = [cell.value for cell in cells[:row] if cell]
    if len(parts) < 2:
        return ""
    if math.isclose(own.value, sum(parts), rel_tol=_SUM_ROUNDING):
        return "total"
    are_alike = math.isclose(parts[-1], own.value, rel_tol=0.1)  # then it may as well be a repeat
    is_mean = math.isclose(own.value, sum(parts) / len(parts), rel_tol=_SUM_ROUNDING)
    return "average" if is_mean and not are_alike else ""


def _check_encoding(values: list[list[str]], sheet: Sheet) -> None:
    """Labels that differed only in letters that could not be decoded would pass for repeats."""
    if not any("\ufffd" in "".join(own) for own in values):
        return
    rows = list(zip(*values, strict=True))
    uses = Counter(rows)
    for row, line in zip(rows, sheet.lines, strict=True):
        if uses[row] > 1 and "\ufffd" in "".join(row):
            message = f"the label “{' '.join(row)}” is in another encoding, so cases cannot be told apart."
            raise InputError(f"{message} Save the file as UTF-8.", sheet.source, line)
