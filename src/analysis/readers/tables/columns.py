"""What each column of a published table is: a label, a measure, the author's ratio, or bookkeeping."""

import re
from collections import Counter
from dataclasses import dataclass

from analysis.model import units
from analysis.model.columns import MEASUREMENT_COLUMNS
from analysis.readers.tables.headings import (
    ASIDE,
    BOOKKEEPING,
    DIFFERENCE,
    KEY,
    MEMORY,
    RATE,
    RATIO,
    REPEAT_COLUMN,
    RESULT,
    ROW_NUMBER,
    TIME,
    is_measure_name,
    metric_of_unit,
    names_a_measure,
    statistic_in,
    stem_of,
)
from analysis.readers.tables.values import SPREAD, Cell, is_missing, read_cell
from analysis.readers.text.grid import Grid
from analysis.readers.text.numbers import decimal_mark, parse_number

_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}


@dataclass
class Column:
    index: int
    name: str  # the header, without its unit for a measure
    role: str = "label"
    decimal: str = "."
    unit: str = ""
    metric: str = ""
    statistic: str = ""
    series: str = ""
    cell_unit: str = ""  # the unit that most cells carry
    whole: bool = False

    def label(self, cell: str) -> str:
        """`256.000000` is the label `256`, and `0,5` is `0.5`; `1.10` stays, as it may be a version."""
        value = parse_number(cell, self.decimal) if cell[:1].isdigit() and not cell.isdigit() else None
        if value is None or value > 1e15:
            return cell
        return str(int(value)) if value.is_integer() else cell.replace(",", ".") if self.decimal == "," else cell

    def read(self, text: str) -> Cell | None:
        """Under the heading of a rate, `1.2k` is 1,200."""
        cell = read_cell(text, self.decimal)
        if cell and cell.unit in _MULTIPLIERS and units.rate_of(units.split_header(self.name)[1] or self.unit):
            return cell._replace(value=cell.value * _MULTIPLIERS[cell.unit], unit="", spread=None)
        return cell

    def accepts(self, unit: str) -> bool:
        if self.metric == "time" and (self.unit or self.cell_unit):
            return bool(units.seconds_per(unit))
        return bool(unit) or not self.cell_unit

    def metric_for(self, unit: str, named: str) -> str:
        """In a long table, a row's own `metric` and `unit` cells say what its value is."""
        if named and not (TIME.fullmatch(named) or RATE.fullmatch(named)):
            return named
        return metric_of_unit(unit) or self.metric if self.metric in ("value", "time", "rate") else self.metric


def describe_columns(grid: Grid, title: str) -> list[Column]:
    columns = [Column(index, header, decimal=grid.decimal) for index, header in enumerate(grid.header)]
    numeric = [column for column in columns if _inspect(column, grid)]
    own_export = set(MEASUREMENT_COLUMNS) <= set(grid.header)
    for column in columns:
        name = column.name.lower()
        if name in ("unit", "units", "time_unit"):
            column.role = "unit"
        elif name in ("metric", "statistic") and "value" in grid.keys:
            column.role = name
        elif ASIDE.fullmatch(name) or (own_export and name in ("source", "line")):
            column.role = "ignored"
    for column in numeric:
        if column.role == "label":
            _take_plain_role(column)
    plain = [column for column in columns if column.role == "measure" and not DIFFERENCE.search(column.name)]
    for column in columns if len(plain) > 1 else ():
        column.role = "difference" if column.role == "measure" and column not in plain else column.role
    _take_roles_by_position(columns, [column for column in numeric if column.role == "label"], grid)
    _name_measures(columns, units.split_header(title)[1] if re.search(r"[(\[]| in ", title) else "")
    _settle_labels(columns, grid)
    return columns


def _inspect(column: Column, grid: Grid) -> bool:
    """Whether the column holds numbers."""
    texts = [cells[column.index] for _, cells in grid.rows if not is_missing(cells[column.index])]
    sample = texts if len(texts) < 400 else sorted(set(texts))[:: max(len(set(texts)) // 400, 1)]
    column.decimal = decimal_mark(SPREAD.split(text)[0] for text in sample) or grid.decimal
    cells = [cell for text in sample if (cell := column.read(text))]
    unit = Counter(cell.unit for cell in cells).most_common(1)[0][0] if cells else ""
    column.cell_unit, column.whole = unit, all(cell.value.is_integer() for cell in cells)
    has_odd_unit = unit and not (units.is_unit(unit) or unit in ("%", "x", "X", "×"))
    enough = len(cells) > len(sample) / 2 or (cells and names_a_measure(column.name))
    return bool(enough) and not has_odd_unit


def _take_plain_role(column: Column) -> None:
    """The roles that a header or a unit gives away."""
    name, unit = units.split_header(column.name)
    metric = metric_of_unit(unit or column.cell_unit)
    if BOOKKEEPING.fullmatch(column.name) and not column.cell_unit and column.whole:
        column.role = "ignored"
    elif not metric and (column.cell_unit in ("x", "X", "×") or RATIO.search(name)) and column.index:
        column.role = "ratio"
    elif metric or (column.cell_unit != "%" and "%" not in name and is_measure_name(name, unit)):
        column.role, column.name, column.unit = "measure", name, unit
        column.metric = metric or ("time" if TIME.search(name) else "rate" if RATE.search(name) else "")


def _take_roles_by_position(columns: list[Column], undecided: list[Column], grid: Grid) -> None:
    """Keys look like data. They stand left of the measures, or have a key's name, or tell equal rows apart."""
    measures = [column for column in columns if column.role == "measure"]
    counters = [column for column in undecided if ROW_NUMBER.fullmatch(column.name)]
    open_columns = [column for column in undecided if column not in counters and not KEY.search(column.name)]
    first = measures[0].index if measures else _first_value_column(open_columns, grid)
    later = [column for column in open_columns if column.index >= first]
    for column in later + counters:
        column.role = "ignored"
    for column in later:
        if measures and column.whole and not RESULT.search(column.name) and _tells_rows_apart(column, columns, grid):
            column.role = "label"
            continue
        column.role, (column.name, column.unit) = "measure", units.split_header(column.name)
        if units.bytes_per(column.unit or column.cell_unit) and (not column.name or MEMORY.search(column.name)):
            column.metric = "memory"
        elif measures or column.unit or column.cell_unit:
            column.metric = column.name
    unlabelled = not any(column.role == "label" for column in columns)
    has_total = any("total" in column.name.lower() for column in measures)  # it depends on how much was run
    for column in counters:
        if (column.name.lower() == "id" and unlabelled) or (
            column.name.lower() == "iterations" and (unlabelled or has_total)
        ):
            column.role = "label"


def _first_value_column(numeric: list[Column], grid: Grid) -> int:
    """Where no heading helps: the first column with fractions, but so as to leave two columns to compare."""
    indexes = [column.index for column in numeric if column.index]
    fractions = [column.index for column in numeric if column.index and not column.whole]
    if len(fractions) > 1 or (fractions and grid.keys[fractions[0]] in ("value", "result", "score")):
        return fractions[0]
    return min(fractions + indexes[-2:], default=1)


def _tells_rows_apart(candidate: Column, columns: list[Column], grid: Grid) -> bool:
    keys = [column.index for column in columns if column.role == "label"]
    rows = {(*(cells[index] for index in keys), cells[candidate.index]) for _, cells in grid.rows}
    return not units.split_header(candidate.name)[1] and len(rows) > len({row[:-1] for row in rows})


def _name_measures(columns: list[Column], title_unit: str) -> None:
    """Several columns of one metric are its statistics, its repeats, or series to compare."""
    measures = [column for column in columns if column.role == "measure"]
    stems = [stem_of(column.name) for column in measures]
    for column, stem in zip(measures, stems, strict=True):
        kin = [other for other, other_stem in zip(measures, stems, strict=True) if other_stem == stem]
        statistic = statistic_in(column.name)
        if column.metric == "time" and len(kin) == 1 and not column.unit and re.search(r"[(\[]min[)\]]", column.name):
            statistic, column.unit = "", "" if column.cell_unit else "min"  # alone, it is no minimum
        if statistic and (not stem or len(kin) > 1):
            column.statistic = statistic
        if not column.metric:
            model = next((other for other in kin + measures if other.metric in ("time", "rate")), None)
            column.metric = model.metric if model else metric_of_unit(title_unit) or "value"
            column.unit = model.unit if model in kin and model else ""
        if column.metric == metric_of_unit(title_unit) and not (column.unit or column.cell_unit):
            column.unit = title_unit
    for column, stem in zip(measures, stems, strict=True):
        peers = [other for other in measures if other.metric == column.metric]
        if column.metric == "memory" and len(peers) > 1:
            column.series = MEMORY.sub("", column.name).strip(" _-") or column.name
        if column.metric not in ("time", "rate", "value") or REPEAT_COLUMN.fullmatch(column.name):
            continue
        if column.statistic or any(peer.statistic and stem_of(peer.name) == stem for peer in peers):
            column.series = stem
        elif stem or len({peer.name for peer in peers if not stem_of(peer.name)}) > 1:
            column.series = column.name


def _settle_labels(columns: list[Column], grid: Grid) -> None:
    """Headers match whatever their letter case, and stay distinct."""
    taken = {"series"} if any(column.series for column in columns) else set()
    for column in (column for column in columns if column.role == "label"):
        name = column.name.lower() or "name"
        column.name = f"{name} {column.index + 1}" if name in taken else name
        taken.add(name)
