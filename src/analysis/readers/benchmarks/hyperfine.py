"""hyperfine JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import has_keys, results_where


class _Result(msgspec.Struct):
    command: str
    times: list[float] | None = None
    min: float | None = None
    median: float | None = None
    mean: float | None = None
    max: float | None = None
    stddev: float | None = None
    exit_codes: list[int | None] = []
    parameters: dict[str, str | float] = {}


class _Results(msgspec.Struct):
    results: list[_Result]


def read(document: Document) -> Iterator[Reading]:
    """Each export, with a case for each command."""
    for export in results_where(document, _Results, "results", _is_export):
        results = export.content.results
        names_recur = len({result.command for result in results}) < len(results)  # else they hold the parameters
        for result in results:
            parameters = {name: str(value) for name, value in result.parameters.items() if names_recur}
            labels = export.labels | parameters | {"command": result.command}
            _read_result(result, labels, export.line_of(result.command), export.reading)
        yield export.reading


def _is_export(value: Any) -> bool:
    results = value["results"] if has_keys(value, "results") else None
    return isinstance(results, list) and any(
        has_keys(result, "command", key) for result in results for key in ("times", "mean", "median")
    )


def _read_result(result: _Result, labels: dict[str, str], line: int, reading: Reading) -> None:
    failed = [code for code in result.exit_codes if code != 0]
    if not failed:
        aggregates = {name: getattr(result, name) for name in ("min", "median", "mean", "max", "stddev")}
        reading.times(labels, result.times, aggregates, line)
        return
    reason = "killed by a signal" if failed[0] is None else f"exit code {failed[0]}"
    reading.fail(labels, reason, line, runs=len(failed))
    runs = zip(result.times or [], result.exit_codes, strict=False)
    reading.times(labels, [seconds for seconds, code in runs if code == 0], {}, line)
