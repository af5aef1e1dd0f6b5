"""hyperfine JSON."""

import msgspec

from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.results import results_in


class _Result(msgspec.Struct):
    command: str
    times: list[float] | None = None
    min: float | None = None
    median: float | None = None
    mean: float | None = None
    max: float | None = None
    stddev: float | None = None
    exit_codes: list[int | None] = []


class _Results(msgspec.Struct):
    results: list[_Result]


def read(document: Document, found: Found) -> None:
    for results, line_of in results_in(document, _Results, "results", "command"):
        for result in results.results:
            line = line_of(result.command)
            aggregates = {name: getattr(result, name) for name in ("min", "median", "mean", "max", "stddev")}
            found.times({"command": result.command}, result.times, aggregates, line)
            if any(code != 0 for code in result.exit_codes):
                found.note(f"Some runs of “{result.command}” failed, and their times are included.", line, doubt=True)
