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
            line = export.line_of(result.command)
            aggregates = {name: getattr(result, name) for name in ("min", "median", "mean", "max", "stddev")}
            export.reading.times({"command": result.command}, result.times, aggregates, line)
            if any(code != 0 for code in result.exit_codes):
                message = f"Some runs of “{result.command}” failed, and their times are included."
                export.reading.note(message, line, doubt=True)
        yield export.reading
