"""PyTorch's `key_averages().table()`. Operators, annotations and kernels all carry device time; only kernels count."""

import re
from typing import NamedTuple

from analysis import units
from analysis.kernels.names import is_cut
from analysis.kernels.rules import Classifier
from analysis.model import listing
from analysis.readers.document import Document
from analysis.readers.found import Entry, Found, Section
from analysis.readers.grid import Grid, profiler_grid
from analysis.readers.numbers import DIGITS, last_digit, parse_number, parse_seconds
from analysis.readers.summaries import UNLISTED, gpu_kind, is_host_call, report_misfits

_HEADER = re.compile(r"name[\s|]{1,400}self cpu", re.IGNORECASE)
_FOOTER = re.compile(rf"(?:CUDA|XPU|device) time total: ({DIGITS}) ?(\S+)", re.IGNORECASE)
_CXX_NAME = re.compile(r"void |_Z|.*[<>]|(\w+::)*\w+\(([a-zA-Z_].*)?$")
_IDENTIFIER = re.compile(r"[\w$]+(::[\w$]+)*(\.kd|\.\.\.)?")


class _Row(NamedTuple):
    entry: Entry
    self_cpu_s: float
    on_host: bool
    percent: float


def read(document: Document, found: Found) -> None:
    if not document.mentions("self cpu"):
        return
    for index, _ in document.search(_HEADER):
        grid, line = profiler_grid(document, index), document.numbers[index]
        report_misfits(grid, found, grid.misfits)
        rows = _rows(grid, found)
        total, rounding = _total(grid, rows, found)
        if not (rows and total):
            found.note("This PyTorch table has no GPU time. Profile with ProfilerActivity.CUDA as well.", line)
            continue
        if all(row.on_host and row.entry.time_s > row.self_cpu_s / 2 for row in rows):
            message = "The CUDA columns come from the old autograd profiler, which counts host time too: no GPU time."
            found.note(f"{message} Use torch.profiler.", line)
            continue
        entries, annotations = _device_entries(rows, total + rounding)
        if annotations:
            found.note(f"Not counted, as they are annotations around kernels: {listing(annotations, 3)}.", line)
        if cut := sum(is_cut(entry.name) for entry in entries):
            advice = "Print the table with a larger max_name_column_width."
            found.note(f"{cut} kernel names are cut short, so distinct kernels may look equal. {advice}", line)
        gap = total - sum(entry.time_s for entry in entries)
        if abs(gap) > rounding:
            advice = "Print it with row_limit=-1, from torch.profiler, which lists kernels"
            relation = f"the rest is unlisted. {advice}" if gap > 0 else "some may be annotations"
            sums = f"Kernel rows add up to {units.duration(total - gap)} of the printed {units.duration(total)}"
            found.note(f"{sums}; {relation}.", line, doubt=gap < 0)
            entries += [Entry(UNLISTED, "unlisted", float("nan"), gap, line)] if gap > 0 else []
        entries += [
            row.entry._replace(kind="host", time_s=row.self_cpu_s)
            for row in rows
            if row.on_host and is_host_call(row.entry.name)
        ]
        found.sections.append(Section("PyTorch table", found.source, line, "table", entries, ranges=tuple(annotations)))


def _rows(grid: Grid, found: Found) -> list[_Row]:
    name, calls = grid.column("name"), grid.column("#ofcalls", "numberofcalls")
    self_cpu, cpu = grid.column("selfcpu", "selfcputotal"), grid.column("cputotal")
    device = grid.column("selfcuda", "selfxpu", "selfdevice")
    share = grid.column("selfcuda%", "selfxpu%", "selfdevice%")
    if name is None or calls is None or self_cpu is None or cpu is None or device is None:
        return []
    rows = []
    for index, cells in grid.rows:
        device_s, count = parse_seconds(cells[device], "", grid.decimal), parse_number(cells[calls], grid.decimal)
        if device_s is None or count is None or grid.document.is_cut_at(index):
            report_misfits(grid, found, [index])
            continue
        entry = Entry(cells[name], gpu_kind(cells[name]), count, device_s, grid.document.numbers[index])
        percent = 0.0 if share is None else parse_number(cells[share].rstrip("%"), grid.decimal) or 0.0
        on_host = parse_seconds(cells[cpu], "", grid.decimal) != 0
        rows.append(_Row(entry, parse_seconds(cells[self_cpu], "", grid.decimal) or 0.0, on_host, percent))
    return rows


def _total(grid: Grid, rows: list[_Row], found: Found) -> tuple[float, float]:
    """The tool's own total of device time, and how far rounding could move it and the rows' sum."""
    end = grid.rows[-1][0] + 1 if grid.rows else grid.start + 1
    for line in grid.document.lines[end : end + 9]:
        if _HEADER.search(line):
            break
        if (footer := _FOOTER.search(line)) and (total := parse_seconds(footer[1], footer[2], grid.decimal)):
            return total, last_digit(footer[1], grid.decimal) * (units.seconds_per(footer[2]) or 0) + total * 5e-4
    top = max(rows, key=lambda row: row.percent, default=None)
    if top is None or top.percent <= 0:
        return 0.0, 0.0
    found.note("The table is cut off before its footer, so the total comes from its percentages.", top.entry.line)
    total = 100 * top.entry.time_s / top.percent
    return total, total * (0.01 / top.percent + 5e-4)


def _device_entries(rows: list[_Row], total: float) -> tuple[list[Entry], list[str]]:
    """Tell kernels from annotations, which also have no CPU time."""
    wraps_operators = {row.entry.name for row in rows if row.on_host and not row.entry.time_s}
    classify = Classifier()
    kept, doubtful, annotations = [], [], []
    for entry in (row.entry for row in rows if not row.on_host and row.entry.time_s):
        if entry.kind == "copy" or (_CXX_NAME.match(entry.name) and entry.name not in wraps_operators):
            kept.append(entry)
        elif entry.time_s > total or entry.name in wraps_operators or not _IDENTIFIER.fullmatch(entry.name):
            annotations.append(entry.name)
        else:
            doubtful.append(entry)
    # A plain name could be either. The printed total decides, and names that no rule knows go first.
    excess = sum(entry.time_s for entry in kept + doubtful) - total
    for entry in sorted(doubtful, key=lambda entry: (bool(classify(entry.name).rule), -entry.time_s)):
        if excess > 0 and entry.time_s <= excess + total * 2e-3:
            annotations.append(entry.name)
            excess -= entry.time_s
        else:
            kept.append(entry)
    return sorted(kept, key=lambda entry: entry.line or 0), annotations
