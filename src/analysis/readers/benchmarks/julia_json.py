"""The JSON of `BenchmarkTools.save`: the versions, then a list of `[type, fields]` in which groups nest."""

from collections.abc import Iterator
from typing import Any

import msgspec

from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import has_keys, results_where


class _Fields(msgspec.Struct):
    """Those of a group, a trial or an estimate. Times are in nanoseconds."""

    data: dict[str, tuple[str, "_Fields"]] = {}
    times: list[float] | None = None
    time: float | None = None
    memory: float | None = None
    allocs: float | None = None


class _Saved(msgspec.Struct, array_like=True):
    versions: dict[str, Any]
    objects: list[tuple[str, _Fields]]


def read(document: Document) -> Iterator[Reading]:
    """Each saved file, with a case for each trial or estimate."""
    for export in results_where(document, _Saved, "BenchmarkTools", _is_saved):
        reading, objects = export.reading, export.content.objects
        for number, (kind, fields) in enumerate(objects, start=1):
            labels = export.labels | ({"object": str(number)} if len(objects) > 1 else {})
            for path, trial in _trials(kind, fields, ()):
                line = export.line_of(path[-1] if path else kind)
                _read_trial(trial, labels | {"name": "/".join(path) or "trial"}, line, reading)
        if not reading.has_data:
            reading.note("This BenchmarkTools file holds parameters or ratios. Save the result of `run` instead.")
        yield reading


def _is_saved(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and has_keys(value[0], "Julia", "BenchmarkTools")


def _trials(kind: str, fields: _Fields, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Fields]]:
    if kind.endswith(("Trial", "TrialEstimate")):
        yield path, fields
    for key, (inner_kind, inner) in fields.data.items():
        yield from _trials(inner_kind, inner, (*path, key))


def _read_trial(trial: _Fields, labels: dict[str, str], line: int, reading: Reading) -> None:
    """An estimate does not say whether it is a minimum or a median, so it stands as one sample."""
    for time in trial.times or ([] if trial.time is None else [trial.time]):
        reading.measure(labels, "time", time, "ns", "sample", line)
    for metric, value, unit in (("memory", trial.memory, "B"), ("allocations", trial.allocs, "")):
        if value is not None:
            reading.measure(labels, metric, value, unit, "min", line)
