"""nvprof summaries, as text or CSV."""

import re

from analysis.readers.commands import banner_at, command_above, read_wall_times
from analysis.readers.document import Document
from analysis.readers.found import Found, Section
from analysis.readers.grid import Grid, Row, find_headers, profiler_grid
from analysis.readers.summaries import gpu_kind, is_host_call, read_entries, report_misfits

_HINT = re.compile(r"time ?\(%\)", re.IGNORECASE)
_GROUP = re.compile(
    r"^\s*(type(?= +time)|gpu activities:|api calls:|range:|open(?:acc|mp)[ ()a-z]{0,8}:)", re.IGNORECASE
)
_UNIFIED_MEMORY = re.compile(r"avg size.{1,40}min size|min size.{1,40}avg size", re.IGNORECASE)
_DEVICE = re.compile(r'Device "(.{1,80}) \((\d+)\)"')


def read(document: Document, found: Found) -> None:
    if not document.mentions("time(%)", "time (%)", "profiling result", "no kernels were profiled"):
        return
    before = len(found.sections)
    for index in find_headers(document, _HINT, "time%", "time", "calls"):
        title = next(document.above(index), "")
        banner, command, in_nvtx = banner_at(document, index)
        command = command or command_above(document, index)
        grid = profiler_grid(document, index, _GROUP)
        if in_nvtx or re.search(r'Range "|NVTX', title):  # ranges repeat rows that are already counted
            continue
        report_misfits(grid, found, grid.misfits)
        device = _DEVICE.search(title)
        for group, rows in _groups(grid, title).items():
            if group not in ("gpu activities", "api calls"):
                continue
            entries = read_entries(grid, rows, found, gpu_kind if group == "gpu activities" else lambda _: "host")
            if entries:
                section = Section("nvprof", found.source, document.numbers[index], group, entries)
                section.banner, section.command = banner, command
                if device:
                    section.device, section.gpus = device[2], {device[2]: device[1]}
                found.sections.append(section)
    for index, _ in document.search(_UNIFIED_MEMORY):
        profiler_grid(document, index)
        found.note("Unified-memory activity is not counted: it is neither kernels nor copies.", document.numbers[index])
    for index, _ in document.search(re.compile(r"No kernels were profiled\.|Metric result:")):
        found.note("This run has no kernel times. Profile it without --metrics.", document.numbers[index])
    if len(found.sections) > before:
        _number_processes(document, found.sections[before:])
        read_wall_times(document, found)


def _number_processes(document: Document, sections: list[Section]) -> None:
    """Processes that all started before the first result ran together: they are ranks, not repeats."""
    started = sum("is profiling process" in line for line in document.lines[: sections[0].banner or 0])
    banners = list(dict.fromkeys(section.banner for section in sections))
    for section in sections if started > 1 and len(banners) > 1 else ():
        section.rank = banners.index(section.banner) % started


def _groups(grid: Grid, title: str) -> dict[str, list[Row]]:
    """Newer tables name a group on its first row; in older ones only the title tells API calls apart."""
    all_host = all(is_host_call(cells[grid.column("name") or 0]) for _, cells in grid.rows)
    group = "api calls" if "api calls" in title.lower() or (all_host and len(grid.rows) > 2) else "gpu activities"
    column = grid.column("type")
    groups: dict[str, list[Row]] = {}
    for index, cells in grid.rows:
        marker = _GROUP.match(grid.document.lines[index])
        group = (marker[1] if marker else cells[column] if column is not None else "").lower().rstrip(":") or group
        groups.setdefault(group, []).append((index, cells))
    return groups
