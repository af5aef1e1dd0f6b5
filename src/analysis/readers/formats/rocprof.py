"""rocprof and rocprofv3 stats. Kernels, copies, host calls and domains share one header."""

import re

from analysis.readers.document import Document
from analysis.readers.found import Found, Section
from analysis.readers.grid import find_headers, profiler_grid
from analysis.readers.summaries import gpu_kind, is_host_call, read_entries, report_misfits

_HINT = re.compile(r"duration[ _]?ns", re.IGNORECASE)
_OTHER_HEADER = re.compile(
    r'node_id["\s,;]{1,9}logical_node_id|start_timestamp["\s,;]{1,9}end_timestamp', re.IGNORECASE
)
_DOMAIN = re.compile(
    r"KERNEL_DISPATCH|MEMORY_COPY|(MEMORY_ALLOCATION|SCRATCH_MEMORY|PAGE_MIGRATION|KFD_)\w*|[A-Z_]{1,30}_API(_EXT)?"
)


def read(document: Document, found: Found) -> None:
    if not document.mentions("duration", "logical_node_id", "start_timestamp"):
        return
    for index, _ in document.search(_OTHER_HEADER):
        profiler_grid(document, index)
        found.note(
            "This rocprof table describes agents or host activity, and holds no GPU time.", document.numbers[index]
        )
    for index in find_headers(document, _HINT, "totaldurationns"):
        grid, line = profiler_grid(document, index), document.numbers[index]
        names = [cells[grid.column("name") or 0] for _, cells in grid.rows]
        if names and (all(map(_DOMAIN.fullmatch, names)) or re.search("marker|roctx", found.source.rpartition("/")[2])):
            found.note("Domains, allocations and ranges are no GPU time. Pass the kernel and copy stats.", line)
            continue
        report_misfits(grid, found, grid.misfits)
        # Judged as a table, so that a kernel named like an API call stays a kernel.
        host = sum(map(is_host_call, names)) > len(names) / 2
        if entries := read_entries(grid, grid.rows, found, (lambda _: "host") if host else gpu_kind, "ns"):
            found.sections.append(Section("rocprof", found.source, line, entries[0].kind, entries))
