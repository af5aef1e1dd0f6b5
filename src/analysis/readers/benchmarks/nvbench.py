"""nvbench JSON: the cold GPU mean of each state."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec

from analysis.model.wording import listing
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import results_in
from analysis.readers.text.numbers import parse_number

_Item = TypeVar("_Item")
_COLD_MEANS = ("nv/cold/time/gpu/mean", "Average GPU Time (Cold)", "nv/cpu_only/time/cpu/mean")
_ROUNDS = ("nv/cold/sample_size", "Number of Samples (Cold)", "nv/cpu_only/sample_size")
_NOISES = (
    "nv/cold/time/gpu/stdev/relative",
    "GPU Relative Standard Deviation (Cold)",
    "nv/cpu_only/time/cpu/stdev/relative",
)


class _Value(msgspec.Struct):
    value: str | int | float
    name: str = ""


class _Summary(msgspec.Struct):
    tag: str = ""
    data: list[_Value] | None = None
    value: _Value | None = None


class _State(msgspec.Struct):
    """In 2021, each list here was an object, keyed by the names."""

    name: str = ""
    device: int | None = None
    axis_values: list[_Value] | dict[str, _Value] | None = None
    summaries: list[_Summary] | dict[str, _Summary] | None = None
    skip_reason: str = ""


class _Benchmark(msgspec.Struct):
    name: str
    states: list[_State] | dict[str, _State] | None = None


class _Device(msgspec.Struct):
    name: str


class _Results(msgspec.Struct):
    benchmarks: list[_Benchmark]
    devices: list[_Device] = []


def read(document: Document) -> Iterator[Reading]:
    """Each export, with a case for each state."""
    for export in results_in(document, _Results, "benchmarks", "states"):
        reading, skipped = export.reading, []
        reading.hardware = listing(dict.fromkeys(device.name for device in export.content.devices))
        for benchmark in export.content.benchmarks:
            for name, state in _named(benchmark.states, "name"):
                line, mean = export.line_of(name), _first_of(state, _COLD_MEANS)
                labels = export.labels | _labels(benchmark, state)
                if state.skip_reason.startswith("Unexpected error"):
                    reading.fail(labels, state.skip_reason[:80], line)
                elif mean is None:
                    skipped.append(line)
                elif (seconds := parse_number(mean)) is None:
                    reading.unreadable(name, line)
                else:
                    reading.measure(labels, "time", seconds, "s", "mean", line)
                    rounds, noise = (parse_number(_first_of(state, tags) or "") for tags in (_ROUNDS, _NOISES))
                    reading.spread(labels, rounds, noise)
        if skipped:
            reading.note(f"{len(skipped):,} states were skipped by the benchmark or have no cold GPU time.", skipped[0])
        yield reading


def _named(items: list[_Item] | dict[str, _Item] | None, field: str) -> Iterable[tuple[str, _Item]]:
    if isinstance(items, dict):
        return items.items()
    return [(getattr(item, field), item) for item in items or []]


def _first_of(state: _State, tags: tuple[str, ...]) -> str | None:
    summaries = dict(_named(state.summaries, "tag"))
    for summary in (summaries[tag] for tag in tags if tag in summaries):
        if value := summary.value or next(iter(summary.data or []), None):
            return str(value.value)
    return None


def _labels(benchmark: _Benchmark, state: _State) -> dict[str, str]:
    axes = {name: str(axis.value) for name, axis in _named(state.axis_values, "name")}
    return {"benchmark": benchmark.name, "device": str(state.device)} | axes
