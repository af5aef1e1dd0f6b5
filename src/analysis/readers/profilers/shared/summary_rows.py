"""Turn a profiler's summary table into entries, and check them against its own percentages."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from analysis.model.wording import duration
from analysis.readers.profilers.shared.grids import is_cut_row
from analysis.readers.reading import MAY_BE_CUT, Reading
from analysis.readers.text.grid import Grid, Row
from analysis.readers.text.numbers import last_digit, parse_number, parse_seconds, split_quantity
from analysis.traces.events import Entry

_COPY = re.compile(
    r"\[(CUDA|HIP) (Unified Memory )?mem|Mem(cpy|set)( |$)|Copy(Host|Device)To(Host|Device)$|MEMORY_COPY_",
    re.IGNORECASE,
)
_HOST_CALL = re.compile(r"(cuda|cu|hip|__hip)[A-Z]\w*$|hsa_\w+$|(nccl(?!\w*Kernel)|roc(Dec|Jpeg|tx))[A-Z]\w*$")
_TIME_ROUNDING = 1e-4  # nvprof prints five significant digits
_SUM_ROUNDING = 1 + 5 * _TIME_ROUNDING
_TYPED_TOTAL_ROUNDING = 0.01


class _Share(NamedTuple):
    """An entry's percentage as printed, and the place value of its last digit."""

    entry: Entry
    percent: float
    digit: float


def gpu_kind(name: str) -> str:
    """Whether a GPU row is a "copy" or a "kernel"."""
    return "copy" if _COPY.match(name) else "kernel"


def host_kind(_name: str) -> str:
    """The kind of every row in a table of API calls."""
    return "host"


def is_host_call(name: str) -> bool:
    """Whether this is named like a call of a GPU's runtime or driver."""
    return bool(_HOST_CALL.match(name))


def unlisted(time_s: float, line: int | None) -> Entry:
    """The entry for time that a table's total has and its rows lack."""
    return Entry("(unlisted)", "unlisted", math.nan, time_s, line)


def read_entries(
    grid: Grid, rows: list[Row], reading: Reading, kind_of: Callable[[str], str], unit: str = ""
) -> list[Entry]:
    """The entries of rows whose percentages should add up to 100. `unit` serves if the table names none."""
    name = grid.column("name", "operation", "kernelname")
    time = grid.column("totaltime", "time", "totaldurationns", "duration")
    calls = grid.column("calls", "instances", "numcalls", "operations", "count")
    if name is None or time is None or calls is None:
        reading.note("Skipped a table that lacks a name, time or calls column.", grid.line)
        return []
    entries, shares, percent = list[Entry](), list[_Share](), grid.column("time%", "percentage")
    unit, decimal, numbers = grid.units[time] or unit, grid.decimal, grid.document.numbers
    for row in rows:
        cells, is_cut = row.cells, grid.document.is_cut_at(row.at)
        seconds, count = parse_seconds(cells[time], unit, decimal), parse_number(cells[calls], decimal)
        if seconds is None or count is None or count < 0 or not cells[name] or (is_cut and is_cut_row(grid, row, time)):
            grid.report(reading, [row.at])
            continue
        entry = Entry(cells[name], kind_of(cells[name]), count, seconds, numbers[row.at])
        if is_cut:
            reading.note(MAY_BE_CUT, entry.line)
        if _is_total(entry, entries):
            continue
        entries.append(entry)
        if percent is not None and (printed := _percentage(cells[percent], decimal)):
            shares.append(_Share(entry, *printed))
    return entries + _reconcile(entries, shares, reading)


def _is_total(entry: Entry, above: list[Entry]) -> bool:
    """People add one in a spreadsheet."""
    if entry.name.lower() not in ("total", "sum"):
        return False
    return math.isclose(entry.time_s, sum(other.time_s for other in above), rel_tol=_TYPED_TOTAL_ROUNDING)


@lru_cache(maxsize=16_384)  # with two decimals, that is all there are
def _percentage(cell: str, decimal: str) -> tuple[float, float] | None:
    numeral, _ = split_quantity(cell) or ("", "")
    percent = parse_number(numeral, decimal)
    if percent is None or not 0 <= percent <= 100:
        return None
    return percent, last_digit(numeral, decimal)


def _reconcile(entries: list[Entry], shares: list[_Share], reading: Reading) -> list[Entry]:
    """The time by which the rows fall short of the tool's own total, as an unlisted entry."""
    listed = sum(entry.time_s for entry in entries)
    if not listed or not any(share.percent for share in shares):
        return []
    low, high = _bounds_on_total(shares)
    if low / _SUM_ROUNDING <= listed <= high * _SUM_ROUNDING:
        return []
    if listed < low <= high * _SUM_ROUNDING:
        top = max(shares, key=lambda share: share.percent)
        missing, line = 100 * top.entry.time_s / top.percent - listed, entries[-1].line
        reading.note(f"By the table's percentages, rows worth {duration(missing)} are missing: that is unlisted.", line)
        return [] if top.entry.kind == "host" else [unlisted(missing, line)]
    entry, percent, _ = max(shares, key=lambda share: abs(100 * share.entry.time_s / listed - share.percent))
    message = f"The file's percentages differ from its times: it prints {percent:g}% where they give"
    reading.note(f"{message} {entry.time_s / listed:.2%}. The times are used.", entry.line, doubt=entry.kind != "host")
    return []


def _bounds_on_total(shares: list[_Share]) -> tuple[float, float]:
    """Each printed percentage bounds the tool's own total from both sides."""
    lost_decimals = all(share.percent.is_integer() for share in shares)  # as in some locales
    rows = [(100 * entry.time_s, percent, 1.0 if lost_decimals else digit) for entry, percent, digit in shares]
    low = max(time / (percent + error) for time, percent, error in rows)
    high = min((time / (percent - error) for time, percent, error in rows if percent > error), default=math.inf)
    return low * (1 - _TIME_ROUNDING), high * (1 + _TIME_ROUNDING)
