"""pytest-benchmark JSON."""

from collections.abc import Iterator

import msgspec

from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import results_in


class _Stats(msgspec.Struct):
    min: float | None = None
    median: float | None = None
    mean: float | None = None
    max: float | None = None
    stddev: float | None = None
    rounds: float | None = None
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


def read(document: Document) -> Iterator[Reading]:
    """Each export, with a case for each test."""
    for export in results_in(document, _Results, "benchmarks", "fullname"):
        machine = export.content.machine_info
        if machine and isinstance(machine.cpu, _Cpu):
            export.reading.hardware = machine.cpu.brand_raw
        for benchmark in export.content.benchmarks:
            aggregates = msgspec.structs.asdict(benchmark.stats)
            samples, rounds = aggregates.pop("data"), aggregates.pop("rounds")
            labels = export.labels | {"name": benchmark.fullname}
            export.reading.times(labels, samples, aggregates, export.line_of(benchmark.fullname))
            export.reading.spread(labels, rounds)
        yield export.reading
