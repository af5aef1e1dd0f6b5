"""nvbench JSON: the cold GPU mean of each state."""

import msgspec

from analysis.model import listing
from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.numbers import parse_number
from analysis.readers.results import results_in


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


def read(document: Document, found: Found) -> None:
    for results, line_of in results_in(document, _Results, "benchmarks", "states"):
        found.hardware = listing(dict.fromkeys(device.name for device in results.devices))
        skipped = []
        for benchmark in results.benchmarks:
            for state in benchmark.states or []:
                line = line_of(state.name)
                means = [s.data[0].value for s in state.summaries or [] if s.tag == "nv/cold/time/gpu/mean" and s.data]
                if not means:
                    skipped.append(line)
                elif (seconds := parse_number(str(means[0]))) is None:
                    found.unreadable(state.name, line)
                else:
                    axes = {axis.name: str(axis.value) for axis in state.axis_values or []}
                    labels = {"benchmark": benchmark.name, "device": str(state.device)} | axes
                    found.measure(labels, "time", seconds, "s", "mean", line)
        if skipped:
            found.note(f"{len(skipped):,} states were skipped by the benchmark or have no cold GPU time.", skipped[0])
