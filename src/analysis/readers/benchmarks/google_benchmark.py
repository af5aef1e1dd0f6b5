"""Google Benchmark's JSON, console and CSV output."""

import re
from collections.abc import Iterator

import msgspec

from analysis.model import units
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import results_in
from analysis.readers.text.numbers import parse_number
from analysis.readers.text.scanner import body

_OLD_AGGREGATE = re.compile(r"_(mean|median|stddev|cv|min|max|BigO|RMS)$")
_TEXT_HEADER = re.compile(r"^\s{0,9}(Benchmark\s+Time\s+CPU\s+Iterations|name,iterations,real_time,cpu_time,time_unit)")
_TEXT_ROW = re.compile(
    r"(?P<name>\S.{0,400}?)\s{1,200}(?P<real>\d\S{0,20}) (?P<unit>[num]?s)\s+(?P<cpu>\d\S{0,20}) [num]?s\s"
    r'|"(?P<csv_name>[^"]+)",\d*,(?P<csv_real>[^,]+),(?P<csv_cpu>[^,]+),(?P<csv_unit>[num]?s),'
)
_STOPPED_ROW = re.compile(
    r"(?P<name>\S.{0,400}?)\s{1,200}(?P<how>ERROR OCCURRED|SKIPPED): '?(?P<why>.*?)'?$"
    r'|"(?P<csv_name>[^"]+)",{2,20}(?P<csv_how>true|false),"?(?P<csv_why>[^"]*)'
)
_UNTIMED_ROW = re.compile(r"_(cv|RMS|BigO)\b")


class _Run(msgspec.Struct):
    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    aggregate_unit: str = "time"
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: str = "ns"
    items_per_second: float | None = None
    bytes_per_second: float | None = None
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""

    def case_and_statistic(self) -> tuple[str, str]:
        if not self.run_type and (suffix := _OLD_AGGREGATE.search(self.name)):
            return self.name[: suffix.start()], suffix[1]
        return self.run_name or self.name, self.aggregate_name or "sample"


class _Results(msgspec.Struct):
    benchmarks: list[_Run]


def read_json(document: Document) -> Iterator[Reading]:
    """Each export."""
    for export in results_in(document, _Results, "benchmarks", "real_time"):
        _measure([(run, export.line_of(run.name)) for run in export.content.benchmarks], export.reading)
        yield export.reading


def read_text(document: Document) -> Iterator[Reading]:
    """The console and CSV forms. As plain tables, their aggregates would pass for cases."""
    for start, _ in document.search(_TEXT_HEADER):
        reading = Reading(document.source, [range(start, start + 1)])
        _measure(list(_text_runs(document, start, reading)), reading)
        yield reading


def _text_runs(document: Document, start: int, reading: Reading) -> Iterator[tuple[_Run, int]]:
    for index, text in body(document, start):
        line = document.numbers[index]
        if _TEXT_HEADER.match(text):
            return
        if row := _TEXT_ROW.match(text.strip()):
            reading.take(index)
            name, real, unit, cpu = (row[part] or row[f"csv_{part}"] for part in ("name", "real", "unit", "cpu"))
            yield _Run(name, real_time=parse_number(real), cpu_time=parse_number(cpu), time_unit=unit), line
        elif row := _STOPPED_ROW.match(text.strip()):
            reading.take(index)
            name, how, why = (row[part] or row[f"csv_{part}"] or "" for part in ("name", "how", "why"))
            failed = how in ("ERROR OCCURRED", "true")
            yield _Run(name, error_occurred=failed, error_message=why, skipped=not failed, skip_message=why), line
        elif _UNTIMED_ROW.search(text):
            reading.take(index)
        elif document.is_cut_at(index):
            reading.unreadable(text, line, cut=True)


def _measure(runs: list[tuple[_Run, int]], reading: Reading) -> None:
    sampled = {case for case, statistic in (run.case_and_statistic() for run, _ in runs) if statistic == "sample"}
    for run, line in runs:
        case, statistic = run.case_and_statistic()
        is_time = run.aggregate_unit == "time" and statistic not in ("cv", "BigO", "RMS")
        if run.error_occurred:
            reading.fail({"name": case}, run.error_message or "error", line)
        elif run.skipped:
            reading.note(f"{case} did not run: {run.skip_message or 'skipped'}.", line)
        elif is_time and (statistic == "sample" or case not in sampled):
            _measure_run(run, line, reading)


def _measure_run(run: _Run, line: int, reading: Reading) -> None:
    if run.real_time is None or not units.seconds_per(run.time_unit):
        reading.unreadable(run.name, line)
        return
    case, statistic = run.case_and_statistic()
    for metric, value, unit in [
        ("time", run.real_time, run.time_unit),
        ("cpu_time", run.cpu_time, run.time_unit),
        ("rate", run.items_per_second, "items/s"),
        ("rate", run.bytes_per_second, "B/s"),
    ]:
        if value is not None:
            reading.measure({"name": case}, metric, value, unit, statistic, line)
