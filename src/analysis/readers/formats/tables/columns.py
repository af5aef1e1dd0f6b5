"""What each column of a published table is: a label, a measure, the author's ratio, or bookkeeping."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from analysis import units
from analysis.model import MEASUREMENT_COLUMNS
from analysis.readers.grid import Grid
from analysis.readers.numbers import decimal_mark, parse_number, split_quantity


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(words)})(?![^\W_])", re.IGNORECASE)


RATIO = _words("speed[ _-]?up", "slowdown", "ratio", "relative", r"vs\.?", "over", "gain", "improvement", "change")
PERCENTILE = re.compile(r"p\d+")
_DIFFERENCE = _words("diff", "difference", "delta", "saved", "change")
_MEMORY = _words("mem", "memory")
_TIME = _words("time", "times", "runtime", "walltime", "duration", "latency", "elapsed")
_RATE = _words("throughput", "bandwidth", "speed")
_STATISTICS = {
    "mean": _words("mean", "avg", "average"),
    "median": _words("median", "med", "p50"),
    "min": _words("min", "minimum"),
    "max": _words("max", "maximum"),
    "stddev": _words("std[ _]?dev", "std", "sd", "stdev", "error", "err"),
    **{name: _words(name) for name in ("p1", "p5", "p10", "p25", "p75", "p90", "p95", "p99", "p999")},
}
_KEY = _words(
    "[bdhkmnw]|size|shape|dims?|batch|bs|len|length|seq|seqlen|ctx|params|threads|workers|gpus|ranks?|layers|heads",
    "features|elements|rows|cols|tokens|steps|version",
)
_RESULT = _words("allocs?", "allocations", "count", "calls", "mem", "memory", "cycles", "samples", "runs", "rounds")
_BOOKKEEPING = re.compile(
    r"(run|rep|repeat|repetition|trial|sample|iter|iteration|round|seed)[ _]?(id|idx|index|no|#)?", re.I
)
_ROW_NUMBER = re.compile(r"|#|id|idx|index|no\.?|unnamed: 0|iterations", re.IGNORECASE)
_ASIDE = re.compile(r"date|timestamp|datetime|notes?|remarks?|comments?|status", re.IGNORECASE)
_REPEAT_COLUMN = re.compile(r"(run|rep|repeat|trial|sample)[ _#]?\d+", re.IGNORECASE)
_MISSING = re.compile(r"|[-–—?]+|n/?a|nan|none|null|oom|skip(ped)?|fail(ed)?|error|timeout|unsupported", re.IGNORECASE)
_SPREAD = re.compile(r" ?(?:±|\+/-|\+-) ?")
_CLOCK_TIME = re.compile(r"(?:(\d{1,6})h ?)?(\d{1,6})m(?:in)? ?(?:(\d{1,2}(?:\.\d{1,9})?)s)")
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_ORNAMENT = re.compile(r"^~| \([^()]{0,40}\)$|[^\w%×/]{1,9}$")


class Cell(NamedTuple):
    value: float
    unit: str
    numeral: str
    spread: float | None = None
    spread_unit: str = ""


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
        if named and not (_TIME.fullmatch(named) or _RATE.fullmatch(named)):
            return named
        return _metric_of_unit(unit) or self.metric if self.metric in ("value", "time", "rate") else self.metric


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def read_cell(cell: str, decimal: str = ".") -> Cell | None:
    """A number with what people put around it: `1532.8 ± 13.5`, `12 ms (1.2x)`, `1.46× 🚀`."""
    if clock := _CLOCK_TIME.fullmatch(cell):
        return Cell(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3]), "s", clock[3])
    parts = [split_quantity(part) for part in _SPREAD.split(_ORNAMENT.sub("", cell[:200]), maxsplit=1)]
    if not parts[0] or (value := parse_number(parts[0][0], decimal)) is None:
        return None
    if len(parts) == 1 or not parts[1] or parts[1][1] == "%":
        return Cell(value, parts[0][1], parts[0][0])
    return Cell(value, parts[0][1] or parts[1][1], parts[0][0], parse_number(parts[1][0], decimal), parts[1][1])


def names_a_measure(header: str) -> bool:
    name, unit = units.split_header(header)
    return bool(
        _metric_of_unit(unit) or _TIME.search(name) or _RATE.search(name) or _statistic(name) not in ("", "stddev")
    )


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
        elif _ASIDE.fullmatch(name) or (own_export and name in ("source", "line")):
            column.role = "ignored"
    for column in numeric:
        if column.role == "label":
            _take_plain_role(column)
    plain = [column for column in columns if column.role == "measure" and not _DIFFERENCE.search(column.name)]
    for column in columns if len(plain) > 1 else ():
        column.role = "ignored" if column.role == "measure" and column not in plain else column.role
    _take_roles_by_position(columns, [column for column in numeric if column.role == "label"], grid)
    _name_measures(columns, units.split_header(title)[1] if re.search(r"[(\[]| in ", title) else "")
    _settle_labels(columns, grid)
    return columns


def _inspect(column: Column, grid: Grid) -> bool:
    """Whether the column holds numbers."""
    texts = [cells[column.index] for _, cells in grid.rows if not is_missing(cells[column.index])]
    sample = texts if len(texts) < 400 else sorted(set(texts))[:: max(len(set(texts)) // 400, 1)]
    column.decimal = decimal_mark(_SPREAD.split(text)[0] for text in sample) or grid.decimal
    cells = [cell for text in sample if (cell := column.read(text))]
    unit = Counter(cell.unit for cell in cells).most_common(1)[0][0] if cells else ""
    column.cell_unit, column.whole = unit, all(cell.value.is_integer() for cell in cells)
    has_odd_unit = unit and not (units.is_unit(unit) or unit in ("%", "x", "X", "×"))
    enough = len(cells) > len(sample) / 2 or (cells and names_a_measure(column.name))
    return bool(enough) and not has_odd_unit


def _take_plain_role(column: Column) -> None:
    """The roles that a header or a unit gives away."""
    name, unit = units.split_header(column.name)
    metric = _metric_of_unit(unit or column.cell_unit)
    if _BOOKKEEPING.fullmatch(column.name) and not column.cell_unit and column.whole:
        column.role = "ignored"
    elif not metric and (column.cell_unit in ("x", "X", "×") or RATIO.search(name)) and column.index:
        column.role = "ratio"
    elif metric or (column.cell_unit != "%" and "%" not in name and _is_measure_name(name, unit)):
        column.role, column.name, column.unit = "measure", name, unit
        column.metric = metric or ("time" if _TIME.search(name) else "rate" if _RATE.search(name) else "")


def _is_measure_name(name: str, unit: str) -> bool:
    if unit or (_KEY.search(name) and not _RATE.search(name) and not _TIME.search(name)):
        return False
    return bool(_statistic(name) or _REPEAT_COLUMN.fullmatch(name) or _RATE.search(name)) or (
        bool(_TIME.search(name)) and not re.search("step", name[-5:], re.IGNORECASE)
    )


def _take_roles_by_position(columns: list[Column], undecided: list[Column], grid: Grid) -> None:
    """Keys look like data. They stand left of the measures, or have a key's name, or tell equal rows apart."""
    first = next((column.index for column in columns if column.role == "measure"), None)
    numbered = [column for column in undecided if _ROW_NUMBER.fullmatch(column.name)]
    open_columns = [c for c in undecided if c not in numbered and not (_KEY.search(c.name) and c.name != "value")]
    has_measures = first is not None
    if first is None:  # no header helps: whole numbers before the first fraction are keys, and so is a first column
        fractions = [column.index for column in open_columns if not column.whole and column.index]
        first = max(min(fractions[:1] + [column.index for column in open_columns[-2:] if column.index], default=1), 1)
        if len(fractions) > 1 or (fractions and grid.keys[fractions[0]] in ("value", "result", "score")):
            first = fractions[0]
    later = [column for column in open_columns if column.index >= first]
    for column in later + numbered:
        column.role = "ignored"
    for column in later:
        if (
            has_measures
            and column.whole
            and not _RESULT.search(column.name)
            and _tells_rows_apart(column, columns, grid)
        ):
            column.role = "label"
            continue
        name, column.unit = units.split_header(column.name)
        column.role, column.name = "measure", name
        if units.bytes_per(column.unit or column.cell_unit) and (not name or _MEMORY.search(name)):
            column.metric = "memory"
        elif has_measures or column.unit or column.cell_unit:
            column.metric = name
    if any("total" in column.name.lower() for column in columns):  # a total depends on how much was run
        for column in (column for column in numbered if column.name.lower() == "iterations"):
            column.role = "label"
    if not any(column.role == "label" for column in columns):
        for column in numbered:
            column.role = "label" if column.name.lower() in ("id", "iterations") else "ignored"


def _tells_rows_apart(candidate: Column, columns: list[Column], grid: Grid) -> bool:
    keys = [column.index for column in columns if column.role == "label"]
    rows = {(*(cells[index] for index in keys), cells[candidate.index]) for _, cells in grid.rows}
    return not units.split_header(candidate.name)[1] and len(rows) > len({row[:-1] for row in rows})


def _name_measures(columns: list[Column], title_unit: str) -> None:
    """Several columns of one metric are its statistics, its repeats, or series to compare."""
    measures = [column for column in columns if column.role == "measure"]
    stems = [_stem(column.name) for column in measures]
    for column, stem in zip(measures, stems, strict=True):
        kin = [other for other, other_stem in zip(measures, stems, strict=True) if other_stem == stem]
        statistic = _statistic(column.name)
        if column.metric == "time" and len(kin) == 1 and not column.unit and re.search(r"[(\[]min[)\]]", column.name):
            statistic, column.unit = "", "" if column.cell_unit else "min"  # alone, it is no minimum
        if statistic and (not stem or len(kin) > 1):
            column.statistic = statistic
        if not column.metric:
            model = next((other for other in kin + measures if other.metric in ("time", "rate")), None)
            column.metric = model.metric if model else _metric_of_unit(title_unit) or "value"
            column.unit = model.unit if model in kin and model else ""
        if column.metric == _metric_of_unit(title_unit) and not (column.unit or column.cell_unit):
            column.unit = title_unit
    for column, stem in zip(measures, stems, strict=True):
        peers = [other for other in measures if other.metric == column.metric]
        if column.metric == "memory" and len(peers) > 1:
            column.series = _MEMORY.sub("", column.name).strip(" _-") or column.name
        if column.metric not in ("time", "rate", "value") or _REPEAT_COLUMN.fullmatch(column.name):
            continue
        if column.statistic or any(peer.statistic and _stem(peer.name) == stem for peer in peers):
            column.series = stem
        elif stem or len({peer.name for peer in peers if not _stem(peer.name)}) > 1:
            column.series = column.name


def _settle_labels(columns: list[Column], grid: Grid) -> None:
    """Headers match whatever their letter case, and stay distinct."""
    taken = {"series"} if any(column.series for column in columns) else set()
    for column in (column for column in columns if column.role == "label"):
        name = column.name.lower() or "name"
        column.name = f"{name} {column.index + 1}" if name in taken else name
        taken.add(name)


def _metric_of_unit(unit: str) -> str:
    return "time" if units.seconds_per(unit) else "rate" if units.rate_of(unit) else ""


def _statistic(name: str) -> str:
    return next((statistic for statistic, pattern in _STATISTICS.items() if pattern.search(name)), "")


def _stem(name: str) -> str:
    """What a measure's name says besides "time" and its statistic."""
    for pattern in (_TIME, _RATE, *_STATISTICS.values(), _words("value", "result")):
        name = pattern.sub("", name)
    return name.strip(" _-()")
