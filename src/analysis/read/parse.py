"""Parse the files of one run. This is the unit of work that processes and Dask workers get."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from analysis.kernels.rules import Classifier
from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic
from analysis.model.errors import InputError
from analysis.model.parse_report import ParseReport
from analysis.model.preset import ValueFromSettings
from analysis.model.profile import Profile, ProfilerSection
from analysis.model.run import Run
from analysis.read.files import LogFile, unpacked_size_estimate
from analysis.read.formats import ABOUT_PATTERNS, read_file
from analysis.read.parse_result import CaseRecord, ParseResult, make_parse_report, without_tiebreak_labels
from analysis.read.patterns.syntax import Pattern
from analysis.read.tables.table import TextTable
from analysis.read.traces.profiles import build_profiles
from analysis.runs.file_names import is_data_file
from analysis.runs.metadata import find_run_metadata

_EXPORT_COMMANDS = {
    ".nsys-rep": "nsys export -t sqlite {}",
    ".qdrep": "nsys export -t sqlite {}",
    ".ncu-rep": "ncu --csv --import {} > report.csv",
    ".nvvp": "nvprof --import-profile {} 2> report.txt",
    ".nvprof": "nvprof --import-profile {} 2> report.txt",
}


@dataclass
class Job:
    """The absolute paths of one run's files, by the names that the user gave them."""

    paths: dict[str, Path]
    classifier: Classifier
    patterns: Sequence[Pattern] = ()

    @property
    def weight(self) -> int:
        """The rough number of bytes to parse."""
        return sum(map(unpacked_size_estimate, self.paths.values()))


class SourceFileRow(NamedTuple):
    """A row of the `sources` table, which describes one file that was read."""

    source: str
    format: str
    hardware: str
    path: str
    sha256: str


@dataclass
class ParsedRun:
    """What one run's files hold. Users' tables are still text, because their columns have no roles yet."""

    run: Run
    sources: list[SourceFileRow]
    results: list[ParseResult]
    profiles: list[Profile]
    reports: list[ParseReport]

    @property
    def name(self) -> str:
        """The name of its first file."""
        return self.run.files[0]

    @property
    def tables(self) -> list[TextTable]:
        """The users' own tables in its files."""
        return [table for result in self.results for table in result.tables]

    def fingerprint(self) -> Hashable:
        """Return a value that is equal for equal data, whatever the order of its rows or the tool that printed it."""
        samples = (row for result in self.results for row in result.samples)
        measured = [(row.metric, row.value, row.unit, row.statistic, *_label_values_of(row)) for row in samples]
        broken = [(row.reason, *_label_values_of(row)) for result in self.results for row in result.failures]
        kernels = (row for profile in self.profiles for row in profile.kernels)
        timed = [(row.name, str(float(row.calls)), round(row.time_s * 1e9)) for row in kernels]
        ranks = [profile.rank for profile in self.profiles]
        details = filter(None, (profile.details_as_text() for profile in self.profiles))
        tables, crashes = (table.fingerprint() for table in self.tables), (crash.reason for crash in self.run.crashes)
        # A loop's times may be worked out from a coarse clock, so only its log's text tells a copy from another run.
        texts = (loop.text_checksum for result in self.results for loop in result.loops)
        return frozenset(Counter([*measured, *broken, *crashes, *tables, *timed, *ranks, *details, *texts]).items())

    def values(self) -> Iterator[float]:
        """Yield its measured values and kernel times."""
        yield from (row.value for result in self.results for row in result.samples)
        yield from (value for table in self.tables for value in table.values())
        yield from (row.time_s for profile in self.profiles for row in profile.kernels)


class JobResult(NamedTuple):
    """What a job's usable files hold, if it has any, and why each other file is unusable.

    The reason is a doubt if the file is a damaged log, and a note if it is no log at all.
    """

    parsed: ParsedRun | None
    unusable: list[Diagnostic]
    about_patterns: Sequence[Diagnostic] = ()  # which of the user's patterns fit, and which are proposed


def parse_job(job: Job) -> JobResult:
    """Parse a run's files. Traces are reduced here, so that the result is small and memory does not grow with ranks."""
    usable: dict[LogFile, list[ParseResult]] = {}
    unusable, about_patterns = [], []
    for name, path in job.paths.items():
        file = LogFile(name, path)
        try:
            results = read_file(file, _patterns_for(name, job.patterns))
        except InputError as error:
            unusable.append(Diagnostic(Code.DAMAGED_FILE, error.source, error.line, doubt=True, error=error.message))
            continue
        about_patterns += [note for each in results if each.format == ABOUT_PATTERNS for note in each.diagnostics]
        results = [each for each in results if each.format != ABOUT_PATTERNS]
        if any(map(_is_usable, results)):
            usable[file] = results
        else:
            unusable.append(_unusable_file_diagnostic(file, results))
    return JobResult(_build_parsed_run(usable, job.classifier) if usable else None, unusable, about_patterns)


def _patterns_for(name: str, patterns: Sequence[Pattern]) -> list[Pattern]:
    """Return the patterns for a file. Those of a settings file must not take lines out of any CSV or JSON."""
    return [pattern for pattern in patterns if not (isinstance(pattern.text, ValueFromSettings) and is_data_file(name))]


def _build_parsed_run(files: dict[LogFile, list[ParseResult]], classifier: Classifier) -> ParsedRun:
    results = [result for own in files.values() for result in own]
    sources = [_make_source_row(file, own) for file, own in files.items()]
    crashes = tuple(crash for result in results for crash in result.crashes)
    first = next(iter(files))
    commit, date, host = find_run_metadata(sources[0].format, first.head, first.text)
    sections = [section for own in files.values() for section in _sections_in_order(own)]
    return ParsedRun(
        Run(tuple(file.name for file in files), commit, date, host, crashes),
        sources,
        [replace(result, sections=[], taken=[]) for result in results],
        build_profiles(sections, classifier),
        [make_parse_report(result) for result in results if result.samples or result.sections or result.failures],
    )


def _label_values_of(row: CaseRecord) -> Iterable[str]:
    return without_tiebreak_labels(row.labels).values()


def _is_usable(result: ParseResult) -> bool:
    """Say whether a result holds data. A tool's log without timings is not saved by another table of numbers in it."""
    if result.tables:
        return any(table.suggests_timings or not table.is_beside_other_data for table in result.tables)
    return result.has_data


def _sections_in_order(results: list[ParseResult]) -> list[ProfilerSection]:
    """Return the sections in the file's order, whichever reader ran first."""
    in_order = sorted(results, key=lambda result: [lines.start for lines in result.taken[:1]])
    return [section for result in in_order for section in result.sections]


def _make_source_row(file: LogFile, results: list[ParseResult]) -> SourceFileRow:
    formats = ", ".join(dict.fromkeys(result.format for result in results))
    hardware = next((result.hardware for result in reversed(results) if result.hardware), "")
    return SourceFileRow(file.name, formats, hardware, str(file.path), file.sha256())


def _unusable_file_diagnostic(file: LogFile, results: list[ParseResult]) -> Diagnostic:
    if found := [diagnostic for result in results for diagnostic in result.diagnostics]:
        is_damaged = any(diagnostic.doubt for diagnostic in found)
        return Diagnostic(Code.NO_TIMINGS, file.name, found[0].line, is_damaged, cause=found[0])
    if command := _EXPORT_COMMANDS.get(file.path.suffix):
        return Diagnostic(Code.PROFILER_BINARY, file.name, command=command.format(file.name))
    if not file.head.strip():
        return Diagnostic(Code.EMPTY_FILE, file.name)
    return Diagnostic(Code.BINARY_FILE if file.is_binary else Code.UNKNOWN_FORMAT, file.name)
