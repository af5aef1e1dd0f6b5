"""`load`: from paths to Logs."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from analysis import manifest
from analysis.errors import InputError
from analysis.kernels.rules import Classifier
from analysis.model import Logs, Note, combine, listing
from analysis.readers.copies import Match, find_matches
from analysis.readers.files import LogFile
from analysis.readers.reading import Job, Outcome, read_job
from analysis.readers.workers import map_jobs

MAX_FILES = 20_000
# What profilers append to a run's name for each of its reports.
_REPORT_SUFFIX = re.compile(
    r"([._](kernel|memory_copy|copy|hip|hsa|[a-z]+_api|domain|memory_allocation|scratch_memory)_(stats|trace)|_counter_collection|\.stats"
    r"|_(cuda_\w+_(sum|trace)|gpu\w*(sum|trace)|cudaapisum))\.csv$"
)


def load(*paths: str | PathLike[str], rules: str | PathLike[str] | None = None, scheduler: str | None = None) -> Logs:
    """Read files and folders, whatever their formats.

    `rules` is a file of kernel rules that go before the built-in ones, and `scheduler` the address of a Dask scheduler.
    """
    if not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError("Give each path as an argument of its own, as in load(*paths).")
    named = {name: in_folder for path in paths for name, in_folder in _files(os.fspath(path))}
    classifier = Classifier(rules)
    jobs = [Job(files, classifier) for files in _by_run(named)]
    outcomes = _with_progress(map_jobs(read_job, jobs, scheduler), len(jobs))
    read, failures = [], []
    for outcome in outcomes:
        for error, _ in outcome.failures:
            if not named[error.source or ""]:  # only a file met in a folder may be passed over
                raise error
        failures += outcome.failures
        read += [(outcome.logs, outcome.content)] if outcome.logs else []
    names = [logs.sources["source"][0] for logs, _ in read]
    matches, series = find_matches([content for _, content in read]), set(map(_series, names))
    notes = [
        Note(f"Skipped: {error.message}", error.source, error.line, broken or _series(error.source or "") in series)
        for error, broken in failures
    ]
    notes += [_match_note(names[position], match, names) for position, match in matches.items()]
    copies = {position for position, match in matches.items() if match.is_copy}
    parts = [logs for position, (logs, _) in enumerate(read) if position not in copies]
    if any(map(_has_timings, parts)):  # then a folder's other tables of numbers are about something else
        for part in [part for part in parts if not _has_timings(part) and named[part.sources["source"].iloc[0]]]:
            parts.remove(part)
            notes.append(Note("Skipped: it has no column of times or rates.", part.sources["source"].iloc[0]))
    if paths and not parts:
        reasons = listing((f"{note.source} ({note.message})" for note in notes), 3) or "it is empty"
        raise InputError(f"no file holds timings: {reasons}", listing(paths))
    logs = combine(parts)
    return replace(logs, notes=(*logs.notes, *notes), paths=tuple(map(str, paths)))


def _has_timings(logs: Logs) -> bool:
    return len(logs.profiles) > 0 or logs.measurements["metric"].isin(["time", "rate"]).any()


def _series(name: str) -> str:
    """What `rank1.json` shares with `rank2.json.gz`: an empty file named like the logs is a run that failed."""
    return re.sub(r"\d+", "*", name.removesuffix(".gz"))


def _match_note(name: str, match: Match, names: list[str]) -> Note:
    if match.is_copy:
        return Note(f"Not counted again: the same data as {names[match.original]}.", name)
    return Note(f"Counted, as its values are coarse enough to match {names[match.original]} by chance.", name)


def _files(name: str) -> Iterator[tuple[str, bool]]:
    if not os.path.isdir(name):  # noqa: PTH112 (Path raises on a name that is too long)
        if not os.path.isfile(name):  # noqa: PTH113
            exists = os.path.exists(name)  # noqa: PTH110
            raise InputError(
                "is not a regular file. Save it to one first." if exists else "no such file or folder.", name
            )
        yield name, False
        return
    count = 0
    for folder, subfolders, files in os.walk(name):
        ours = manifest.read(Path(folder)).files  # a report that we wrote here is no input
        subfolders[:] = sorted(s for s in subfolders if s[0] != "." and not any(f.startswith(f"{s}/") for f in ours))
        for file in sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(12), file)):
            if file[0] != "." and file not in ours and Path(folder, file).is_file():
                if (count := count + 1) > MAX_FILES:
                    raise InputError(f"is over the limit of {MAX_FILES:,} files. Name a smaller folder.", name)
                yield str(Path(folder, file)), True


def _by_run(names: Iterable[str]) -> list[list[LogFile]]:
    """Keep the reports of one profiler run together: `a_kernel_stats.csv` goes with `a_kernel_trace.csv`."""
    stems = {name: _REPORT_SUFFIX.subn("", name.removesuffix(".gz")) for name in names}
    runs = {stem for stem, is_report in stems.values() if is_report}
    groups = defaultdict(list)
    for name, (stem, is_report) in stems.items():
        run = stem if is_report else stem.rpartition(".")[0]
        groups[(run,) if run in runs else name].append(LogFile(name, Path(name).absolute()))
    return list(groups.values())


def _with_progress(outcomes: Iterable[Outcome], total: int) -> Iterable[Outcome]:
    if total == 1 or not sys.stderr.isatty():
        return outcomes
    from tqdm import tqdm

    return tqdm(outcomes, total=total, desc="Reading", unit="file", delay=0.5, leave=False)
