"""`nsys stats` summaries, as text or CSV. A table is known by its header, since ranks interleave the titles."""

import re

from analysis.readers.commands import command_above
from analysis.readers.document import Document
from analysis.readers.found import Found, Section
from analysis.readers.grid import Grid, find_headers, profiler_grid
from analysis.readers.splitting import header_unit
from analysis.readers.summaries import gpu_kind, is_host_call, read_entries, report_misfits

_HINT = re.compile(r"time ?\(%\)", re.IGNORECASE)
# Sizes, and traces of host calls or ranges: tables of ours that hold no GPU time.
_OTHER_HEADER = re.compile(
    r'^["\s|]{0,40}total(?: \(\w+\))?["\s,;|]{1,40}(?:operations|count)["\s,;|]{1,40}av'
    r"|^(?=.{0,600}\(n(?:s|sec)\))(?=.{0,600}\b(?:[pt]id|range)\b)",
    re.IGNORECASE,
)


def read(document: Document, found: Found) -> None:
    if not document.mentions("total time", "(ns)"):
        return
    for index in find_headers(document, _HINT, "time%", "totaltime"):
        title, command = next(document.above(index), ""), command_above(document, index)
        grid, line = profiler_grid(document, index), document.numbers[index]
        content = _content(grid)
        if content is None:
            continue
        report_misfits(grid, found, grid.misfits)
        for _, cells in grid.rows if "gridxyz" in grid.keys else ():  # as text, two cells of three numbers each
            cells[-1] = re.sub(r"^(\d+\s+){4}", "", cells[-1])
        kind_of = gpu_kind if content == "gpu" else lambda name, kind=content: kind
        if content == "mixed":
            kind_of = lambda name: "host" if is_host_call(name) else gpu_kind(name)  # noqa: E731
        # Only 2019 leaves the unit out of the header, and it always counts nanoseconds.
        if entries := read_entries(grid, grid.rows, found, kind_of, header_unit(title) or "ns"):
            layout = f"{content} {grid.keys}"
            found.sections.append(Section("Nsight Systems", found.source, line, layout, entries, command=command))
    for index, _ in document.search(_OTHER_HEADER):
        profiler_grid(document, index)
    if any(document.claimed) and not found.size:
        found.note("These Nsight Systems tables hold no GPU time. Export the cuda_gpu_kern_sum report.")


def _content(grid: Grid) -> str | None:
    """What the rows are: "gpu", "copy", "host", "mixed", or None for ranges and operating-system calls."""
    name = grid.column("name", "operation")
    if name is None or grid.column("range", "style", "nvtxrange") is not None:
        return None
    if grid.column("category") is not None:
        return "mixed"
    if grid.column("instances") is not None:
        return "gpu"
    names = [cells[name] for _, cells in grid.rows]
    if grid.column("operations", "count") is not None:
        return "copy" if any(gpu_kind(name) == "copy" for name in names) else None
    return "host" if any(map(is_host_call, names)) else None
