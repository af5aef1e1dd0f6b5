"""nvbench JSON: the cold GPU mean of each state."""

from collections.abc import Iterator

import msgspec

from analysis.model.wording import listing
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import results_in
from analysis.readers.text.numbers import parse_number


class _Value(msgspec.Struct):
    name: str
    value: str | int | float


class _Summary(msgspec.Struct):
    tag: str
    data: list[_Value] | None = None


class _State(msgspec.Struct):
    name: str
    device: int | None = None
    axis_values: list[_Value] | None = None
    summaries: list[_Summary] | None = None


class _Benchmark(msgspec.Struct):
    name: str
    states: list[_State] | None = None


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
            for state in benchmark.states or []:
                line, mean = export.line_of(state.name), _cold_mean(state)
                if mean is None:
                    skipped.append(line)
                elif (seconds := parse_number(mean)) is None:
                    reading.unreadable(state.name, line)
                else:
                    reading.measure(_labels(benchmark, state), "time", seconds, "s", "mean", line)
        if skipped:
            reading.note(f"{len(skipped):,} states were skipped by the benchmark or have no cold GPU time.", skipped[0])
        yield reading


def _cold_mean(state: _State) -> str | None:
    for summary in state.summaries or []:
        if summary.tag == "nv/cold/time/gpu/mean" and summary.data:
            return str(summary.data[0].value)
    return None


def _labels(benchmark: _Benchmark, state: _State) -> dict[str, str]:
    axes = {axis.name: str(axis.value) for axis in state.axis_values or []}
    return {"benchmark": benchmark.name, "device": str(state.device)} | axes
