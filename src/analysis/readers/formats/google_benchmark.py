"""Google Benchmark JSON."""

import re

import msgspec

from analysis import units
from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.results import results_in

_OLD_AGGREGATE = re.compile(r"_(mean|median|stddev|cv|min|max|BigO|RMS)$")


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
        runs = [(run, *run.case_and_statistic()) for run in results.benchmarks]
        sampled = {case for _, case, statistic in runs if statistic == "sample"}
        for run, case, statistic in runs:
            line = line_of(run.name)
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
