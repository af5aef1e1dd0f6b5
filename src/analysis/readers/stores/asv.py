"""airspeed velocity's results: a folder for each machine, with a file for each commit and environment.

Units and the names of parameters are in `benchmarks.json`, beside the machines' folders.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from analysis.readers.files import LogFile
from analysis.readers.reading import Reading, remark
from analysis.readers.stores.shared import converted, metric_for, parsed

_CATALOGUE = "benchmarks.json"
_DESCRIPTIONS = {_CATALOGUE: '"param_names"', "machine.json": '"machine"'}
_UNITS_BY_NAME = {re.compile("time(raw)?_|Time(raw)?[A-Z_]"): "seconds", re.compile("(peak)?mem_|(Peak)?Mem"): "bytes"}


class _Benchmark(msgspec.Struct):
    unit: str = ""
    param_names: list[str] = []
    version: str | None = None


class _Result(msgspec.Struct):
    result: list[float | None] | float | None = None  # one for each combination of parameters
    params: list[list[str]] | None = None
    version: str | None = None


class _Run(msgspec.Struct):
    commit_hash: str
    results: dict[str, Any]
    env_name: str = ""
    params: dict[str, Any] = {}
    result_columns: list[str] | None = None  # since version 2 of the format
    benchmark_version: dict[str, str | None] = {}  # in version 1


def read(file: LogFile) -> Iterator[Reading]:
    """One commit's results, with a case for each benchmark and combination of its parameters."""
    if file.path.name in _DESCRIPTIONS and _DESCRIPTIONS[file.path.name] in file.head:
        yield remark(file.name, "It describes asv's results.")
    elif _is_a_run(file.head):
        yield _read_run(file)


def _is_a_run(head: str) -> bool:
    """Other tools have a `commit_hash` too."""
    return head.lstrip().startswith("{") and all(f'"{key}"' in head for key in ("commit_hash", "params", "python"))


def _read_run(file: LogFile) -> Reading:
    run = converted(parsed(file.text(), file), _Run, file)
    reading = Reading(file.name, hardware=str(run.params.get("cpu") or ""))
    catalogue = _catalogue_for(file)
    place = {"machine": str(run.params.get("machine") or ""), "env": run.env_name}
    for name, entry in run.results.items():
        result = converted(_fields(entry, run, name), _Result, file)
        _measure(name, result, catalogue.get(name, _Benchmark()), place, reading)
    return reading


def _fields(entry: Any, run: _Run, name: str) -> dict[str, Any]:
    if run.result_columns and isinstance(entry, list):
        return dict(zip(run.result_columns, entry, strict=False))
    fields = entry if isinstance(entry, dict) else {"result": entry}
    return fields | {"version": run.benchmark_version.get(name)}


def _measure(name: str, result: _Result, benchmark: _Benchmark, place: dict[str, str], reading: Reading) -> None:
    """asv writes null for a run that failed, and NaN for one that was skipped."""
    unit = _unit(name, benchmark)
    metric = metric_for(unit)
    settings, values = result.params or [], result.result if isinstance(result.result, list) else [result.result]
    if result.result is not None and len(values) != math.prod(map(len, settings)):
        reading.unreadable(name, 1)
        return
    if result.result is None:
        reading.fail({"name": name, **place}, "it failed", 1, metric=metric)
        return
    for combination, value in zip(product(*settings), values, strict=True):
        labels = {"name": name, **_parameters(benchmark.param_names, combination), **place}
        if result.version and benchmark.version and result.version != benchmark.version:
            labels["code"] = result.version[:8]  # the benchmark was edited since, so this measured something else
        if value is None:
            reading.fail(labels, "it failed", 1, metric=metric)
        elif not math.isnan(value):
            reading.measure(labels, metric, value, unit, "sample", 1)


def _unit(name: str, benchmark: _Benchmark) -> str:
    function = name.rpartition(".")[2]
    by_name = next((unit for pattern, unit in _UNITS_BY_NAME.items() if pattern.match(function)), "")
    return by_name if benchmark.unit in ("", "unit") else benchmark.unit


def _parameters(names: list[str], combination: tuple[str, ...]) -> dict[str, str]:
    if len(names) != len(combination):
        names = [f"param{number + 1}" for number in range(len(combination))]
    clear = [f"{name}_" if name in ("name", "machine", "env", "code") else name for name in names]
    return {name: value.strip("'") for name, value in zip(clear, combination, strict=True)}


def _catalogue_for(file: LogFile) -> dict[str, _Benchmark]:
    path = file.path.parent.parent / _CATALOGUE
    return _catalogue(path, path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=1)
def _catalogue(path: Path, _modified: int) -> dict[str, _Benchmark]:
    file = LogFile(str(path), path)
    entries = converted(parsed(file.text(), file), dict[str, Any], file)
    return {name: converted(entry, _Benchmark, file) for name, entry in entries.items() if isinstance(entry, dict)}
