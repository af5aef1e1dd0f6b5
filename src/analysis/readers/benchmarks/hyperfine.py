"""hyperfine JSON."""

from collections.abc import Iterator

import msgspec

from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import results_in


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


def read(document: Document) -> Iterator[Reading]:
    """Each export, with a case for each command."""
    for export in results_in(document, _Results, "results", "command"):
        for result in export.content.results:
            _read_result(result, export.line_of(result.command), export.reading)
        yield export.reading


def _read_result(result: _Result, line: int, reading: Reading) -> None:
    labels = {"command": result.command}
    failed = [code for code in result.exit_codes if code != 0]
    if not failed:
        aggregates = {name: getattr(result, name) for name in ("min", "median", "mean", "max", "stddev")}
        reading.times(labels, result.times, aggregates, line)
        return
    reason = "killed by a signal" if failed[0] is None else f"exit code {failed[0]}"
    reading.fail(labels, reason, line, runs=len(failed))
    runs = zip(result.times or [], result.exit_codes, strict=False)
    reading.times(labels, [seconds for seconds, code in runs if code == 0], {}, line)
