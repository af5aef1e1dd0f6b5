"""Tables with a row for each launch: the GPU traces of nvprof and Nsight Systems, and rocprof's dispatches."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import units
from analysis.readers.commands import banner_at
from analysis.readers.document import Document, plain_text
from analysis.readers.files import LogFile
from analysis.readers.found import MAY_BE_CUT, Found, Section
from analysis.readers.grid import Grid, profiler_grid
from analysis.readers.large_csv import LargeCsv, join
from analysis.readers.numbers import parse_number, parse_seconds
from analysis.readers.splitting import key, split, split_header
from analysis.readers.summaries import gpu_kind, is_cut_row, is_host_call, report_misfits

_HEADER = re.compile(r"\bduration|begin[ _]?ns|start[ _]?timestamp", re.IGNORECASE)
_COLUMNS = {
    "name": ("kernelname", "name", "direction"),
    "start": ("start", "beginns", "starttimestamp"),
    "duration": ("duration",),
    "end": ("endns", "endtimestamp"),
    "device": ("device", "gpuid", "agentid", "destinationagentid"),
    "peer": ("sourceagentid",),
}
_ON_GPU = {"stream", "strm", "device", "gridsize", "gridx", "grdx", "kernelname", "direction"}
_DEVICE = re.compile(r"(.*?) ?\((\d+)\)")


class Layout(NamedTuple):
    tool: str
    columns: dict[str, int]


def read(document: Document, found: Found) -> None:
    """Launch tables amid other text, or with rows that need a closer look."""
    if not document.mentions("duration", "begin", "timestamp"):
        return
    for index, _ in document.search(_HEADER):
        if layout := _layout(document.lines[index]):
            grid = profiler_grid(document, index)
            report_misfits(grid, found, grid.misfits)
            _add_section(_parse_rows(grid, layout, found), grid, layout, found)


def read_stream(file: LogFile, found: Found) -> bool:
    """A file that is one clean CSV table goes through pandas' reader, whatever its size."""
    if not _HEADER.search(first := re.sub(r"\A(==.*\n)*", "", file.head)[:2000].partition("\n")[0]):
        return False
    document = Document(file.head[:65_536].rpartition("\n")[0] + "\n", file.name)
    index = next(document.search(_HEADER), (0,))[0]
    if not (layout := _layout(first)) or document.raw[index] != document.lines[index]:
        return False
    grid = profiler_grid(document, index)
    if grid.delimiter != "," or grid.misfits or not grid.rows or b"\0" in file.first_bytes:  # UTF-16
        return False
    roles, skipped = {column: role for role, column in layout.columns.items()}, grid.rows[0][0]
    numbers = [column for column, role in roles.items() if role not in ("name", "device", "peer")]
    whole = {column for column in numbers if all(cells[column].isdecimal() for _, cells in grid.rows)}
    types = dict.fromkeys(roles, "category") | {column: "int64" if column in whole else "float64" for column in numbers}
    rows = LargeCsv(file.blocks_with_progress(), skipped, types)
    try:
        table = rows.read()
        if last := rows.unfinished.decode(errors="replace"):
            line, ends_in_time = skipped + len(table) + 1, roles.get(len(grid.header) - 1) in ("duration", "end")
            if ends_in_time or last.count('"') % 2 or len(split(last, ",")) < len(grid.header):
                found.unreadable(last, line, cut=True)
            else:
                table = join([table, rows.parse(rows.unfinished)])
                found.note(MAY_BE_CUT, line)
    except (ValueError, OverflowError):
        return False
    table = table.rename(columns=roles).assign(line=np.arange(skipped + 1, skipped + 1 + len(table)))
    if "duration" in table:
        for role in ("start", "duration"):
            table[role] = table[role] * (units.seconds_per(grid.units[layout.columns[role]]) or np.nan)
    _add_section(table, grid, layout, found)
    return True


def _layout(header: str) -> Layout | None:
    cells = split_header(header)
    keys = [key(cell) for cell in cells]
    found = {role: next((keys.index(k) for k in wanted if k in keys), None) for role, wanted in _COLUMNS.items()}
    columns = {role: column for role, column in found.items() if column is not None}
    if "countername" in keys and "dispatchid" in keys:
        columns["dispatch"] = keys.index("dispatchid")
    if not {"name", "start"} <= columns.keys() or not _ON_GPU.intersection(keys):
        return None
    if "end" in columns:
        columns.pop("duration", None)
        return Layout("rocprof", columns)
    if "duration" not in columns:
        return None
    return Layout("Nsight Systems" if "(" in cells[columns["duration"]] else "nvprof", columns)


def _parse_rows(grid: Grid, layout: Layout, found: Found) -> pd.DataFrame:
    def parser(role: str, column: int) -> Callable[[str], object]:
        if role not in ("start", "duration", "end"):
            return str
        if "end" in layout.columns:  # timestamps can be too large for a float
            return lambda cell: int(cell) if cell.isdecimal() and len(cell) < 20 else parse_number(cell, grid.decimal)
        return lambda cell: parse_seconds(cell, grid.units[column], grid.decimal)

    parsers = {role: (column, parser(role, column)) for role, column in layout.columns.items()}
    rows = []
    for index, cells in grid.rows:
        row = {role: parse(cells[column]) for role, (column, parse) in parsers.items()}
        cut = grid.document.is_cut_at(index)
        if "[Unified Memory" in str(row["name"]):
            row |= {"start": 0, "duration": 0}
        if None in row.values() or is_cut_row(grid, index, cells, *map(layout.columns.get, ("duration", "end"))):
            report_misfits(grid, found, [index])
            continue
        if cut:
            found.note(MAY_BE_CUT, grid.document.numbers[index])
        rows.append(row | {"line": grid.document.numbers[index]})
    table = pd.DataFrame(rows, columns=[*layout.columns, "line"])
    return table.astype(dict.fromkeys({"name", "device", "peer"} & layout.columns.keys(), "category"))


def _add_section(table: pd.DataFrame, grid: Grid, layout: Layout, found: Found) -> None:
    line = grid.document.numbers[grid.start]
    if "dispatch" in table:  # a counter file repeats each launch for every counter
        table = table.drop_duplicates(["dispatch", "start"])
    if "end" in table:
        table = table.assign(duration=(table["end"] - table["start"]) * 1e-9, start=table["start"] * 1e-9)
    table = table.rename(columns={"start": "start_s", "duration": "time_s"}).drop(columns="end", errors="ignore")
    impossible = ~table["time_s"].between(0, 1e9) | (table["name"] == "")
    for bad_line in table.loc[impossible, "line"].head(20):
        found.note(
            f"Skipped a launch with no name or no possible duration (of {impossible.sum():,}).", bad_line, doubt=True
        )
    table["name"] = _mapped(table["name"], lambda name: re.sub(r" \[\d+\]$", "", name))  # nvprof's launch id
    table["kind"] = _mapped(table["name"], lambda name: _kind(name, layout, grid))
    if (table["kind"] == "").any():
        found.note("Host calls and unified-memory rows in this trace are not counted as GPU time.", line)
    if not (keep := ~impossible & (table["kind"] != "")).all():
        table = table[keep]
    if table.empty:
        found.note("This trace has no launches.", line)
        return
    devices = table["device"] if "device" in table else pd.Series("", index=table.index, dtype="category")
    devices = pd.Series(_mapped(devices, str), table.index)
    named = {device: _DEVICE.fullmatch(device[:200]) for device in devices.cat.categories}
    gpus = {match[2]: match[1] for match in named.values() if match}
    table = table.assign(device=_mapped(devices, lambda device: match[2] if (match := named[device]) else device))
    if "peer" in table:
        table["peer"] = _mapped(table["peer"], str)
    banner, command, _ = banner_at(grid.document, grid.start)
    section = Section(layout.tool, found.source, line, f"trace {grid.keys}", events=table, gpus=gpus)
    section.banner, section.command = banner, command
    found.sections.append(section)


def _kind(name: str, layout: Layout, grid: Grid) -> str:
    if layout.tool == "nvprof" and (name.startswith(("[Unified Memory", "[Range ", "[Marker")) or is_host_call(name)):
        return ""
    return "copy" if "direction" in grid.keys else gpu_kind(name)


def _mapped(column: pd.Series, function: Callable[[str], str]) -> pd.Categorical:
    """Apply a function once for each distinct value, not for each of millions of rows."""
    codes, values = pd.factorize(
        np.array([function(plain_text(str(value)).strip()) for value in column.cat.categories], dtype=object)
    )
    return pd.Categorical.from_codes(codes.astype(np.int32)[column.cat.codes], values)
