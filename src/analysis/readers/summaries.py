"""Turn a profiler's summary table into entries, and check them against its own percentages."""

import math
import re
from collections.abc import Callable

from analysis import units
from analysis.kernels.names import is_cut
from analysis.readers.found import MAY_BE_CUT, Entry, Found
from analysis.readers.grid import Grid, Row
from analysis.readers.numbers import last_digit, parse_number, parse_seconds, split_quantity

UNLISTED = "(unlisted)"
_COPY = re.compile(
    r"\[(CUDA|HIP) (Unified Memory )?mem|Mem(cpy|set)( |$)|Copy(Host|Device)To(Host|Device)$|MEMORY_COPY_",
    re.IGNORECASE,
)
_HOST_CALL = re.compile(r"(cuda|cu|hip|__hip)[A-Z]\w*$|hsa_\w+$|(nccl(?!\w*Kernel)|roc(Dec|Jpeg|tx))[A-Z]\w*$")
_TIME_ROUNDING = 1e-4  # nvprof prints five significant digits


def gpu_kind(name: str) -> str:
    return "copy" if _COPY.match(name) else "kernel"


def is_host_call(name: str) -> bool:
    return bool(_HOST_CALL.match(name))


def report_misfits(grid: Grid, found: Found, indexes: list[int]) -> None:
    for index in indexes:
        found.unreadable(grid.document.lines[index], grid.document.numbers[index], cut=grid.document.is_cut_at(index))


def is_cut_row(grid: Grid, index: int, cells: list[str], *time_columns: int | None) -> bool:
    """Whether the file ends in this row's time, or plainly in the middle of its name."""
    last, line = cells[-1], grid.document.lines[index]
    is_open = line.count('"') % 2 or (
        last.count("(") + last.count("[") > last.count(")") + last.count("]") and not is_cut(last)
    )
    return grid.document.is_cut_at(index) and bool(len(cells) - 1 in time_columns or is_open)


def read_entries(
    grid: Grid, rows: list[Row], found: Found, kind_of: Callable[[str], str], unit: str = ""
) -> list[Entry]:
    """The entries of rows whose percentages should add up to 100. `unit` serves if the table names none."""
    name = grid.column("name", "operation", "kernelname")
    time = grid.column("totaltime", "time", "totaldurationns")
    calls = grid.column("calls", "instances", "numcalls", "operations", "count")
    share = grid.column("time%", "percentage")
    if name is None or time is None or calls is None:
        found.note("Skipped a table that lacks a name, time or calls column.", grid.document.numbers[grid.start])
        return []
    entries, percents = list[Entry](), list[str]()
    for index, cells in rows:
        seconds = parse_seconds(cells[time], grid.units[time] or unit, grid.decimal)
        count = parse_number(cells[calls], grid.decimal)
        line = grid.document.numbers[index]
        cut = grid.document.is_cut_at(index)
        if seconds is None or count is None or count < 0 or not cells[name] or is_cut_row(grid, index, cells, time):
            report_misfits(grid, found, [index])
            continue
        if cut:
            found.note(MAY_BE_CUT, line)
        if cells[name].lower() in ("total", "sum") and math.isclose(
            seconds, sum(e.time_s for e in entries), rel_tol=0.01
        ):
            continue  # added in a spreadsheet
        entries.append(Entry(cells[name], kind_of(cells[name]), count, seconds, line))
        percents.append((split_quantity(cells[share]) or ("", ""))[0] if share is not None else "")
    return entries + _reconcile(entries, percents, grid.decimal, found)


def _reconcile(entries: list[Entry], numerals: list[str], decimal: str, found: Found) -> list[Entry]:
    """Each printed percentage bounds the tool's own total. Time that the rows fall short of it is unlisted."""
    printed = [
        (entry, percent, last_digit(numeral, decimal))
        for entry, numeral in zip(entries, numerals, strict=True)
        if (percent := parse_number(numeral, decimal)) is not None and 0 <= percent <= 100
    ]
    listed = sum(entry.time_s for entry in entries)
    if not any(percent for _, percent, _ in printed) or not listed:
        return []
    whole = all(percent.is_integer() for _, percent, _ in printed)  # some locales lose the decimals
    low, high = 0.0, float("inf")
    for entry, percent, digit in printed:
        error = 1.0 if whole else digit
        low = max(low, 100 * entry.time_s * (1 - _TIME_ROUNDING) / (percent + error))
        if percent > error:
            high = min(high, 100 * entry.time_s * (1 + _TIME_ROUNDING) / (percent - error))
    slack = 1 + 5 * _TIME_ROUNDING
    if low / slack <= listed <= high * slack:
        return []
    if listed < low <= high * slack:
        top, percent, _ = max(printed, key=lambda row: row[1])
        missing = 100 * top.time_s / percent - listed
        message = f"By the table's percentages, rows worth {units.duration(missing)} are missing: that is unlisted."
        found.note(message, entries[-1].line)
        return [Entry(UNLISTED, "unlisted", float("nan"), missing, entries[-1].line)] if top.kind != "host" else []
    entry, percent, _ = max(printed, key=lambda row: abs(100 * row[0].time_s / listed - row[1]))
    message = f"The file's percentages differ from its times: it prints {percent:g}% where they give"
    found.note(f"{message} {entry.time_s / listed:.2%}. The times are used.", entry.line, doubt=entry.kind != "host")
    return []
