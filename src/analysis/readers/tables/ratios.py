"""Recompute an author's speedup column. Its heading is often upside down, so the numbers give its direction."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from analysis.model import units
from analysis.readers.reading import Reading
from analysis.readers.tables.columns import Column
from analysis.readers.tables.values import read_cell
from analysis.readers.text.grid import Grid, Row
from analysis.readers.text.numbers import last_digit


class _Rounded(NamedTuple):
    value: float
    error: float


_Pairs = list[tuple[_Rounded | None, _Rounded | None]]


def check_ratios(grid: Grid, rows: list[Row], columns: list[Column], found: Reading) -> None:
    measures = [c for c in columns if c.role == "measure" and c.metric in ("time", "rate", "value")][:12]
    for column in (column for column in columns if column.role == "ratio"):
        header, line = grid.header[column.index], grid.document.numbers[grid.start]
        printed = _values(rows, column)
        if column.cell_unit == "%" or "%" in header:
            printed = [ratio and _Rounded(1 + ratio.value / 100, ratio.error / 100) for ratio in printed]
        readings = [
            (sum(_agrees(ratio, *pair) for ratio, pair in zip(printed, pairs, strict=True)), meaning, pairs)
            for meaning, pairs in _readings(grid, rows, measures, printed)
        ]
        agreeing, meaning, pairs = max(readings, key=lambda reading: reading[0], default=(0, "", []))
        if not agreeing:
            found.note(f"The column “{header}” matches no ratio of the table's own values, and is not used.", line)
            continue
        found.note(f"The column “{header}” is {meaning}; recomputed, {agreeing} of {len(rows)} rows agree.", line)
        for (index, _), ratio, (top, bottom) in zip(rows, printed, pairs, strict=True):
            if ratio and top and bottom and bottom.value and not _agrees(ratio, top, bottom):
                message = f"“{header}” disagrees with its row: it says {ratio.value:g}, and {meaning} is"
                found.note(f"{message} {top.value / bottom.value:.3f}.", grid.document.numbers[index], doubt=True)


def _readings(
    grid: Grid, rows: list[Row], measures: list[Column], printed: list[_Rounded | None]
) -> Iterator[tuple[str, _Pairs]]:
    """Each thing that the column could mean: one column over another, or a row against the row marked 1."""
    values = {grid.header[column.index]: _values(rows, column) for column in measures}
    for top, bottom in permutations(values, 2):
        yield f"{top} over {bottom}", list(zip(values[top], values[bottom], strict=True))
    marked = [position for position, ratio in enumerate(printed) if ratio and ratio.value == 1]
    for header, own in values.items() if marked else ():
        references, current = [], marked[0]
        for position, ratio in enumerate(printed):
            current = position if ratio and ratio.value == 1 else current
            references.append(own[current])
        yield f"the reference row's {header} over each row's", list(zip(references, own, strict=True))
        yield f"each row's {header} over the reference row's", list(zip(own, references, strict=True))


def _values(rows: list[Row], column: Column) -> list[_Rounded | None]:
    values: list[_Rounded | None] = []
    for _, cells in rows:
        cell = read_cell(cells[column.index], column.decimal)
        scale = units.to_base(1, cell.unit or column.unit)[0] if cell else 1
        values.append(cell and _Rounded(cell.value * scale, last_digit(cell.numeral, column.decimal) * scale / 2))
    return values


def _agrees(ratio: _Rounded | None, top: _Rounded | None, bottom: _Rounded | None) -> bool:
    """Whether rounding alone can explain the difference. Ratios may be cut off rather than rounded."""
    if not (ratio and top and bottom) or bottom.value <= bottom.error:
        return False
    low, high = (
        (top.value - top.error) / (bottom.value + bottom.error),
        (top.value + top.error) / (bottom.value - bottom.error),
    )
    exact = top.value / bottom.value
    # Whole numbers are often exact, so they get no more than 5% of slack.
    return max(low, exact * 0.95) - 2 * ratio.error <= ratio.value <= min(high, exact * 1.05) + 2 * ratio.error
