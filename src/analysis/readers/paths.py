"""From the paths that a user names to the files to read."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from analysis.model import manifest
from analysis.model.errors import InputError
from analysis.model.wording import natural_order

MAX_FILES = 20_000
# What profilers append to a run's name for each of its reports.
_REPORT_SUFFIX = re.compile(
    r"([._](kernel|memory_copy|copy|hip|hsa|[a-z]+_api|domain|memory_allocation|scratch_memory)_(stats|trace)"
    r"|_counter_collection|\.stats"
    r"|_(cuda_\w+?_(sum|trace)|(gpu|cudaapi)[a-z]*(sum|trace))([_:-](base|mangled|nvtx-name))*)\.csv$"
)


def files_at(path: str) -> list[str]:
    """The file itself, or the files in and below a folder, in natural order. Raises if it is neither."""
    # Unlike os.path, Path raises on a name that is too long.
    if os.path.isfile(path):  # noqa: PTH113
        return [path]
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError("no such file or folder.", path)
    if not Path(path).is_dir():
        raise InputError("is not a regular file. Save it to one first.", path)
    files = []
    for file in _walk(path):
        files.append(file)
        if len(files) > MAX_FILES:
            raise InputError(f"is over the limit of {MAX_FILES:,} files. Name a smaller folder.", path)
    return files


def by_run(names: Iterable[str]) -> list[list[str]]:
    """Keep the reports of one profiler run together: `a_kernel_stats.csv` goes with `a_kernel_trace.csv`."""
    stems = {name: _REPORT_SUFFIX.subn("", name.removesuffix(".gz")) for name in names}
    runs = {stem for stem, is_report in stems.values() if is_report}
    groups = defaultdict(list)
    for name, (stem, is_report) in stems.items():
        run = stem if is_report else stem.rpartition(".")[0]
        groups[(run,) if run in runs else name].append(name)
    return list(groups.values())


def _walk(top: str) -> Iterator[str]:
    """Hidden files are no input, nor is a report that we wrote there."""
    for folder, subfolders, files in os.walk(top):
        ours = manifest.read(Path(folder)).files
        our_folders = {name.partition("/")[0] for name in ours if "/" in name}
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in our_folders)
        for name in sorted(files, key=natural_order):
            path = Path(folder, name)
            if not name.startswith(".") and name not in ours and path.is_file():
                yield str(path)
