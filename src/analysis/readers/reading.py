"""Read the files of one job into Logs. This is the unit of work that processes and Dask workers run."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from analysis import model
from analysis.errors import InputError
from analysis.kernels.rules import Classifier
from analysis.model import Logs
from analysis.readers.copies import is_precise
from analysis.readers.document import Document
from analysis.readers.files import LogFile
from analysis.readers.formats import JSON_READERS, STREAM_READERS, TEXT_READERS
from analysis.readers.found import Found, Section
from analysis.readers.runs import Profiles, split_runs

_EXPORT_COMMANDS = {
    ".nsys-rep": "nsys export -t sqlite {}",
    ".qdrep": "nsys export -t sqlite {}",
    ".ncu-rep": "ncu --csv --import {} > report.csv",
    ".nvvp": "nvprof --import-profile {} 2> report.txt",
    ".nvprof": "nvprof --import-profile {} 2> report.txt",
}


@dataclass
class Job:
    files: list[LogFile]
    classifier: Classifier

    @property
    def weight(self) -> int:
        """Roughly the bytes to parse."""
        return sum(file.path.stat().st_size * (15 if file.path.suffix == ".gz" else 1) for file in self.files)


class Outcome(NamedTuple):
    logs: Logs | None
    failures: list[tuple[InputError, bool]]  # True for a broken log, False for a file that is no log
    content: tuple[Hashable, bool] = (None, False)  # for `find_matches`


def read_job(job: Job) -> Outcome:
    usable, failures = {}, []
    for name, path in ((file.name, file.path) for file in job.files):
        file = LogFile(name, path)  # a fresh one, so that the job does not keep what it caches
        try:
            found = _read_file(file)
        except InputError as error:
            failures.append((error, True))
            continue
        if found.values or found.sections:
            usable[path] = found
        else:
            failures.append((_why_unusable(file, found), any(note.doubt for note in found.notes)))
    if not usable:
        return Outcome(None, failures)
    logs = _tables(usable, job.classifier)
    values = chain(logs.measurements["value"], logs.kernels["time_s"])
    return Outcome(logs, failures, (_fingerprint(logs), is_precise(values)))


def _read_file(file: LogFile) -> Found:
    found = Found(file.name)
    for name, read_stream in STREAM_READERS.items():
        if read_stream(file, found):
            found.formats.append(name)
            return found
    if _is_binary(file):
        return found
    document = Document(file.text(), file.name)
    for readers in (JSON_READERS, TEXT_READERS):
        if all(document.claimed[index] or not line.strip() for index, line in enumerate(document.lines)):
            break
        if readers is TEXT_READERS:  # JSON may be one long line
            document.check_line_lengths()
        for name, read_text in readers.items():
            before = found.size
            read_text(document, found)
            if found.size > before:
                found.formats.append(name)
    for section in found.sections:
        section.rank = document.ranks.get(section.line, section.rank)
    return found


def _is_binary(file: LogFile) -> bool:
    return "\0" in file.head[:4096] or file.head.count("\ufffd") > max(8, len(file.head) / 10)


def _why_unusable(file: LogFile, found: Found) -> InputError:
    if found.notes:
        first = found.notes[0]
        return file.error(f"no timings. {first.message}", first.line)
    if command := _EXPORT_COMMANDS.get(file.path.suffix):
        return file.error(f"is in the profiler's own binary format. Export it first: {command.format(file.name)}")
    if not file.head.strip():
        return file.error("is empty. Check that the run wrote its output here (nvprof writes to standard error).")
    if _is_binary(file):
        return file.error("is binary, or text in an unknown encoding. Export it as UTF-8 text, CSV or JSON.")
    advice = "See docs/formats.md, or write a CSV with the columns case,time_s."
    return file.error(f"holds no timings in a format that benchbook knows. {advice}")


def _tables(usable: dict[Path, Found], classifier: Classifier) -> Logs:
    founds = list(usable.values())
    profiles = Profiles(classifier)
    for label, run, sections in _labelled_runs(founds):
        profiles.add_run(sections, label, run)
    kernels = pd.DataFrame(profiles.kernels, columns=model.KERNEL_COLUMNS)
    numeric = dict.fromkeys(["rank", "world_size", "steps", "line"], "Int64") | dict.fromkeys(
        model.TIMELINE_COLUMNS, float
    )
    sources = [(found.source, ", ".join(found.formats), found.hardware, str(path)) for path, found in usable.items()]
    return Logs(
        measurements=model.stack([_measurements(found) for found in founds]),
        kernels=kernels.astype(
            {"tensor_core": "boolean", "startup": bool, "calls": float, "time_s": float, "line": "Int64"}
        ),
        profiles=pd.DataFrame(profiles.profiles, columns=model.PROFILE_COLUMNS).astype(numeric),
        activity=model.stack([pd.DataFrame(columns=model.ACTIVITY_COLUMNS), *profiles.activity])[
            model.ACTIVITY_COLUMNS
        ],
        sources=pd.DataFrame(sources, columns=model.SOURCE_COLUMNS),
        notes=(*(note for found in founds for note in found.notes), *profiles.notes),
    )


def _measurements(found: Found) -> pd.DataFrame:
    values = pd.DataFrame(found.values, columns=["metric", "value", "unit", "statistic", "line"])
    labels = pd.DataFrame(found.labels, index=values.index).fillna("").rename(columns=model.label_name)
    values = values.assign(source=found.source).astype({"value": float})[model.MEASUREMENT_COLUMNS]
    return pd.concat([labels.loc[:, ~labels.columns.duplicated()], values], axis=1)


def _labelled_runs(founds: list[Found]) -> list[tuple[str, str, list[Section]]]:
    """Each run with its label, and with what tells it from the other runs of its file."""
    labelled, reports = [], defaultdict[str, list[Section]](list)
    for found in founds:
        runs = split_runs(found.sections)
        if len(runs) == 1:
            reports[runs[0][0].tool] += runs[0]  # the files of a job are reports of one run
            continue
        commands = [next(filter(None, (section.command for section in run)), "") for run in runs]
        names = [_run_name(command, run[0]) for command, run in zip(commands, runs, strict=True)]
        uses = Counter(names)
        for number, (command, name, run) in enumerate(zip(commands, names, runs, strict=True), start=1):
            label = name if name and uses[name] == 1 else f"{name} run {number}".strip()
            # Runs of one command are repeats. Without a command, nothing says that they ran the same work.
            labelled.append((f"{found.source}: {label}", command if command or uses[name] == 1 else label, run))
    for sections in reports.values():
        with_kernels = (s for s in sections if s.events is not None or any(e.kind == "kernel" for e in s.entries))
        labelled.append((next(with_kernels, sections[0]).source, "", sections))
    return labelled


def _run_name(command: str, section: Section) -> str:
    parts = [
        command,
        "" if section.rank is None else f"rank {section.rank}",
        section.device and f"GPU {section.device}",
    ]
    return ", ".join(filter(None, parts))


def _fingerprint(logs: Logs) -> Hashable:
    """Ignores row order and spelling, so that a run's stats and its trace count as the same data."""
    kernels = logs.kernels[["name", "calls"]].assign(nanoseconds=(logs.kernels["time_s"] * 1e9).round())
    tables = (logs.measurements.drop(columns=["source", "line"]), kernels, logs.profiles[["rank"]])
    return tuple(int(pd.util.hash_pandas_object(table, index=False).sum()) for table in tables)
