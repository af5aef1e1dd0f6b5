"""Google Benchmark's JSON, console and CSV output."""

import re

import msgspec

from analysis import units
from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.grid import body
from analysis.readers.numbers import parse_number
from analysis.readers.results import results_in

_OLD_AGGREGATE = re.compile(r"_(mean|median|stddev|cv|min|max|BigO|RMS)$")
_TEXT_HEADER = re.compile(r"^\s{0,9}(Benchmark\s+Time\s+CPU\s+Iterations|name,iterations,real_time,cpu_time,time_unit)")
_TEXT_ROW = re.compile(
    r"(?P<name>\S.{0,400}?)\s{1,200}(?P<real>\d\S{0,20}) (?P<unit>[num]?s)\s+(?P<cpu>\d\S{0,20}) [num]?s\s"
    r'|"(?P<csv_name>[^"]+)",\d*,(?P<csv_real>[^,]+),(?P<csv_cpu>[^,]+),(?P<csv_unit>[num]?s),'
)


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

    def case_and_statistic(self) -> tuple[str, str]:
        if not self.run_type and (suffix := _OLD_AGGREGATE.search(self.name)):
            return self.name[: suffix.start()], suffix[1]
        return self.run_name or self.name, self.aggregate_name or "sample"


class _Results(msgspec.Struct):
    benchmarks: list[_Run]


def read(document: Document, found: Found) -> None:
    for results, line_of in results_in(document, _Results, "benchmarks", "real_time"):
        _measure([(run, line_of(run.name)) for run in results.benchmarks], found)


def read_text(document: Document, found: Found) -> None:
    """The console and CSV forms. As plain tables, their aggregates would pass for cases."""
    if not document.mentions("iterations"):
        return
    for start, _ in document.search(_TEXT_HEADER):
        runs = []
        document.claim(start, start + 1)
        for index, line in body(document, start):
            if not (row := _TEXT_ROW.match(line.strip())) and not re.search(r"ERROR|_(cv|RMS|BigO)\b|,true,", line):
                if _TEXT_HEADER.match(line):
                    break
                if document.is_cut_at(index):
                    found.unreadable(line, document.numbers[index], cut=True)
                continue
            document.claim(index, index + 1)
            if row:
                name, real, unit, cpu = (row[part] or row[f"csv_{part}"] for part in ("name", "real", "unit", "cpu"))
                run = _Run(name, real_time=parse_number(real), cpu_time=parse_number(cpu), time_unit=unit)
                runs.append((run, document.numbers[index]))
            elif re.search("ERROR|,true,", line):
                found.note(f"{line.split()[0].split(',')[0]} did not run.", document.numbers[index])
        _measure(runs, found)


def _measure(runs: list[tuple[_Run, int]], found: Found) -> None:
    sampled = {case for run, _ in runs for case, statistic in [run.case_and_statistic()] if statistic == "sample"}
    for run, line in runs:
        case, statistic = run.case_and_statistic()
        if run.error_occurred or run.skipped:
            found.note(f"{case} did not run: {run.error_message or 'skipped'}.", line)
            continue
        is_time = run.aggregate_unit == "time" and statistic not in ("cv", "BigO", "RMS")
        if not is_time or (statistic != "sample" and case in sampled):
            continue
        if run.real_time is None or not units.seconds_per(run.time_unit):
            found.unreadable(run.name, line)
            continue
        for metric, value, unit in [
            ("time", run.real_time, run.time_unit),
            ("cpu_time", run.cpu_time, run.time_unit),
            ("rate", run.items_per_second, "items/s"),
            ("rate", run.bytes_per_second, "B/s"),
        ]:
            if value is not None:
                found.measure({"name": case}, metric, value, unit, statistic, line)
