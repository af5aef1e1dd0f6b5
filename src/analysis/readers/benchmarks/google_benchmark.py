"""Google Benchmark's JSON, and what its runs mean in any form."""

from collections.abc import Iterator

import msgspec

from analysis.model import units
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import results_in

_NO_TIMES = ("cv", "BigO", "RMS")
_USUAL_AGGREGATES = ("mean", "median", "stddev", *_NO_TIMES)


class Run(msgspec.Struct):
    """One row: a repetition, an aggregate of several, or a benchmark that stopped."""

    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    aggregate_unit: str = "time"
    iterations: float | None = None
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: str = "ns"
    items_per_second: float | None = None
    bytes_per_second: float | None = None
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class _Results(msgspec.Struct):
    benchmarks: list[Run]


def read(document: Document) -> Iterator[Reading]:
    """Each export."""
    for export in results_in(document, _Results, "benchmarks", "real_time"):
        runs = [(run, export.line_of(run.name)) for run in export.content.benchmarks]
        measure_runs(runs, export.labels, export.reading)
        yield export.reading


def measure_runs(runs: list[tuple[Run, int]], labels: dict[str, str], reading: Reading) -> None:
    """Add each run with its line: a case's repetitions, or its aggregates where it has none."""
    roles = list(_cases_and_statistics([run for run, _ in runs]))
    sampled = {case for case, statistic in roles if statistic == "sample"}
    for (run, line), (case, statistic) in zip(runs, roles, strict=True):
        is_time = run.aggregate_unit == "time" and statistic not in _NO_TIMES
        if run.error_occurred:
            reading.fail(labels | {"name": case}, run.error_message or "error", line)
        elif run.skipped:
            reading.note(f"{case} did not run: {run.skip_message or 'skipped'}.", line)
        elif is_time and (statistic == "sample" or case not in sampled):
            _measure_run(run, labels | {"name": case}, statistic, line, reading)


def _cases_and_statistics(runs: list[Run]) -> Iterator[tuple[str, str]]:
    """Only newer JSON marks its aggregates. Elsewhere they follow a `_mean`, and have as many iterations as it."""
    # As by `grep _mean`. An aggregate's iterations are the repetitions, which all benchmarks share.
    is_filtered = len({run.iterations for run in runs}) == 1 and len(runs) > 1
    is_filtered &= all(run.name.rpartition("_")[2] in _USUAL_AGGREGATES for run in runs)
    mean = None
    for position, run in enumerate(runs):
        stem, _, suffix = run.name.rpartition("_")
        if mean and not (run.name.startswith(mean.name.removesuffix("mean")) and _counts_alike(run, mean)):
            mean = None
        if not mean and suffix == "mean" and _begins_aggregates(runs, position):
            mean = run
        if run.run_type:
            yield run.run_name or run.name, run.aggregate_name or "sample"
        elif mean:
            case = mean.name.removesuffix("_mean")
            yield case, run.name.removeprefix(f"{case}_")
        elif is_filtered or suffix in ("BigO", "RMS"):
            yield stem, suffix
        else:
            yield run.name, "sample"


def _begins_aggregates(runs: list[Run], position: int) -> bool:
    """A benchmark's own name may end in `_mean`, so repetitions above or a further aggregate must bear it out."""
    mean = runs[position]
    case, above = mean.name.removesuffix("_mean"), runs[max(position - 2, 0) : position]
    if [run.name for run in above] == [case, case]:
        return True
    below = runs[position + 1 : position + 2]
    return any(run.name in (f"{case}_median", f"{case}_stddev") and _counts_alike(run, mean) for run in below)


def _counts_alike(run: Run, mean: Run) -> bool:
    return run.iterations in (mean.iterations, 0, None)  # early versions give a deviation no iterations


def _measure_run(run: Run, labels: dict[str, str], statistic: str, line: int, reading: Reading) -> None:
    if run.real_time is None or not units.seconds_per(run.time_unit):
        reading.unreadable(run.name, line)
        return
    for metric, value, unit in [
        ("time", run.real_time, run.time_unit),
        ("cpu_time", run.cpu_time, run.time_unit),
        ("rate", run.items_per_second, "items/s"),
        ("rate", run.bytes_per_second, "B/s"),
    ]:
        if value is not None:
            reading.measure(labels, metric, value, unit, statistic, line)
