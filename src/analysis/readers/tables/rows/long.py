"""Make a table long: a measurement or a failure for each measured cell."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from analysis.model import units
from analysis.model.vocabulary import is_one_of, mentions
from analysis.readers.reading import QUOTED_CHARACTERS, Measurement, Reading
from analysis.readers.tables.columns.evidence import Role
from analysis.readers.tables.columns.outcomes import Outcome
from analysis.readers.tables.rows.measures import Measure
from analysis.readers.tables.rows.table import Row, Table, rows_of
from analysis.readers.tables.sheet import MULTIPLIERS
from analysis.readers.tables.values import CLOCK, Cell, is_broken, is_missing


class _Form(NamedTuple):
    """What every bare number in a column means. Working that out for each would take most of a large table's time."""

    metric: str
    scale: float
    unit: str
    statistic: str


def make_long(table: Table, reading: Reading) -> None:
    """Add the table's values to the reading, row by row."""
    rows, source = rows_of(table, reading), reading.source
    columns = [(measure, _added_labels(measure), _bare_form(table, measure)) for measure in table.measures]
    for row in rows:
        if row.outcome.failures:
            _add_counted_failures(table, row, reading)
        for measure, own_labels, form in columns:
            labels = row.labels | own_labels if own_labels else row.labels
            cell = measure.column.cells[row.position]
            if form and cell and cell.is_bare and not row.outcome.reason:
                metric, scale, unit, statistic = form
                measured = Measurement(labels, metric, cell.value * scale, unit, statistic, source, row.line)
                reading.measurements.append(measured)
            else:
                _read_cell(table, measure, row, labels, reading)
    if table.having(Role.METRIC):
        reading.main_metrics += _metrics_of_rows(reading, has_labels=bool(table.having(Role.LABEL)))


def _bare_form(table: Table, measure: Measure) -> _Form | None:
    """None if the rows have a say in it."""
    row, cell = Row(0, 0, {}, "", "", "", Outcome()), Cell(1, measure.unit, "1")
    if table.having(Role.METRIC, Role.UNIT, Role.STATISTIC) or measure.unit in table.inverted:
        return None
    if not _suits(cell, measure, row):
        return None
    metric, statistic = _metric_and_statistic(measure, row, measure.unit, cell)
    return _Form(metric, *units.to_base(1, measure.unit), statistic)


def _add_counted_failures(table: Table, row: Row, reading: Reading) -> None:
    series = {(measure.group, measure.series): _added_labels(measure) for measure in table.measures if measure.is_main}
    for labels in series.values():
        reading.fail(row.labels | labels, row.outcome.reason, row.line, runs=row.outcome.failures)


def _added_labels(measure: Measure) -> dict[str, str]:
    return {name: value for name, value in (("group", measure.group), ("series", measure.series)) if value}


def _read_cell(table: Table, measure: Measure, row: Row, labels: dict[str, str], reading: Reading) -> None:
    text, cell = measure.column.texts[row.position], measure.column.cells[row.position]
    unit = measure.unit or (row.unit if measure.is_main else "")
    if cell:
        cell = _with_unit(cell, unit)
        unit = cell.unit
    metric, statistic = _metric_and_statistic(measure, row, unit, cell)
    run_failure = "" if row.outcome.failures else row.outcome.reason
    if cell and not run_failure and _suits(cell, measure, row):
        _add_value(cell, labels, metric, statistic, table.inverted, row.line, reading)
    elif failure := run_failure or _failure_of(table, measure, row):
        if statistic != "stddev":
            reading.fail(labels, failure[:QUOTED_CHARACTERS], row.line, metric=metric)
        is_plain_word = is_broken(failure) and not re.search(r"\d", failure)
        if not (run_failure or is_plain_word):
            reading.unreadable(f"{' '.join(row.labels.values())} {text}", row.line)
    else:
        reading.note(f"No value for {measure.column.header}.", row.line)


def _failure_of(table: Table, measure: Measure, row: Row) -> str:
    """The cell's own text; or, if it is blank, a word such as OOM under one of the row's other results."""
    text = measure.column.texts[row.position]
    if not is_missing(text):
        return text
    results = (other.column.texts[row.position] for other in table.measures if not (other.is_main or other.series))
    return next((other for other in results if mentions(other, "broke")), "")


def _with_unit(cell: Cell, column_unit: str) -> Cell:
    """A cell's own unit comes first. Under the heading of a rate, `1.2k` is 1,200."""
    if cell.unit == CLOCK:
        # In a column of hours, `1:30` is an hour and a half.
        is_hours = units.seconds_per(column_unit) == units.seconds_per("hour") and cell.numeral.count(":") == 1
        return replace(cell, value=cell.value * 60 if is_hours else cell.value, unit="s")
    if cell.unit in MULTIPLIERS and not units.seconds_per(column_unit):
        return replace(cell, value=cell.value * MULTIPLIERS[cell.unit], unit=column_unit, spread=None)
    return cell if cell.unit else replace(cell, unit=column_unit)


def _metric_and_statistic(measure: Measure, row: Row, unit: str, cell: Cell | None) -> tuple[str, str]:
    statistic = row.statistic or measure.statistic or "sample"
    if statistic == "sample" and cell and cell.spread is not None:
        statistic = "mean"
    if statistic != "sample" and is_one_of(statistic, "percentile"):  # a question of its own, not a typical value
        return statistic, "sample"
    if not measure.is_main:
        return measure.metric, statistic
    if row.metric not in ("", "time", "rate"):
        return row.metric, statistic
    if units.bytes_per(unit):
        return "memory", statistic
    return units.metric_of(unit) or row.metric or measure.metric, statistic


def _suits(cell: Cell, measure: Measure, row: Row) -> bool:
    """Whether the cell's unit can stand in this column. Among cells with units, a bare number has none to go by."""
    if row.metric or row.unit or not measure.is_main:
        return True
    if not cell.unit:
        return measure.column.cell_unit in ("", *MULTIPLIERS)
    if measure.metric in ("time", "rate") and measure.unit:
        return bool(units.metric_of(cell.unit))
    return measure.metric == "value" or units.is_unit(cell.unit)


def _add_value(
    cell: Cell,
    labels: dict[str, str],
    metric: str,
    statistic: str,
    inverted: dict[str, str],
    line: int,
    reading: Reading,
) -> None:
    if cell.unit in inverted:
        seconds, _ = units.to_base(cell.value, cell.unit)
        metric = "rate" if metric == "time" else metric
        if statistic != "stddev":
            statistic = {"min": "max", "max": "min"}.get(statistic, statistic)
            reading.measure(labels, metric, seconds and 1 / seconds, inverted[cell.unit], statistic, line)
        return
    reading.measure(labels, metric, cell.value, cell.unit, statistic, line)
    if cell.spread is not None:
        reading.measure(labels, metric, cell.spread, cell.spread_unit or cell.unit, "stddev", line)


def _metrics_of_rows(reading: Reading, has_labels: bool) -> list[str]:
    """Where each row is a metric, every time and rate is compared. Without other labels, so is every size."""
    pairs = dict.fromkeys((row.metric, row.unit) for row in reading.measurements)
    return [
        metric
        for metric, unit in pairs
        if units.metric_of(unit)
        or mentions(metric, "time", "rate")
        or metric == "rate"
        or (unit == "B" and not has_labels)
    ]
