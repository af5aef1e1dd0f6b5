"""pytest-benchmark JSON."""

import msgspec

from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.results import results_in


class _Stats(msgspec.Struct):
    min: float | None = None
    median: float | None = None
    mean: float | None = None
    max: float | None = None
    stddev: float | None = None
    data: list[float] | None = None


class _Benchmark(msgspec.Struct):
    fullname: str
    stats: _Stats


class _Cpu(msgspec.Struct):
    brand_raw: str = ""


class _Machine(msgspec.Struct):
    cpu: _Cpu | str | None = None


class _Results(msgspec.Struct):
    benchmarks: list[_Benchmark]
    machine_info: _Machine | None = None


def read(document: Document, found: Found) -> None:
    for results, line_of in results_in(document, _Results, "benchmarks", "fullname"):
        if results.machine_info and isinstance(results.machine_info.cpu, _Cpu):
            found.hardware = results.machine_info.cpu.brand_raw
        for benchmark in results.benchmarks:
            aggregates = msgspec.structs.asdict(benchmark.stats)
            samples = aggregates.pop("data")
            found.times({"name": benchmark.fullname}, samples, aggregates, line_of(benchmark.fullname))
