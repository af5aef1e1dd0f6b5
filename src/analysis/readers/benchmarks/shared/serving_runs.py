"""A serving benchmark's run as cases and metrics, under the same names whatever the tool and the form."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from analysis.readers.reading import Reading

# In the order of their claim to the headline.
THROUGHPUTS = {
    "output_throughput": "tok/s",
    "request_throughput": "req/s",
    "total_throughput": "tok/s",
    "input_throughput": "tok/s",
    "request_goodput": "req/s",
}
_LATENCY = re.compile(r"(mean|median|max|p\d[\d.]{0,5})_(ttft|tpot|itl|e2el|e2e_latency)_ms")
_SIDE_METRICS = {"duration": "s", "peak_output_throughput": "tok/s"}
_SETTINGS = {"completed": "requests", "total_input_tokens": "input_tokens", "total_output_tokens": "output_tokens"}
_LOADS = ("max_concurrency", "request_rate")
_OTHER_WORKLOAD = 1.25  # sampled prompts move the tokens of a request by less than this factor


@dataclass
class ServingRun:
    """Its numbers under the keys of the tools' saved JSON, and the line of each."""

    line: int
    labels: dict[str, str] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)

    def case(self) -> dict[str, str]:
        """Each level of load is a case of its own. An unlimited one has no label."""
        loads = {key: f"{self.values[key]:g}" for key in _LOADS if 0 < self.values.get(key, 0) < math.inf}
        return {"benchmark": "serving"} | self.labels | loads


def is_result(key: str) -> bool:
    """Whether a key names a throughput or a latency."""
    return key in THROUGHPUTS or bool(_LATENCY.fullmatch(key))


def record(runs: list[tuple[ServingRun, Reading]]) -> None:
    """Add each run's results, settings and failed requests to its reading."""
    _label_workloads([run for run, _ in runs])
    for run, reading in runs:
        labels, values = run.case(), run.values
        failed = values.get("failed", values.get("num_prompts", 0) - values.get("completed", math.inf))
        if failed > 0 or values.get("completed") == 0:
            reading.fail(labels, "failed requests", run.lines.get("failed", run.line), runs=max(failed, 1))
        if values.get("completed") != 0:
            _record_results(run, reading)


def _record_results(run: ServingRun, reading: Reading) -> None:
    labels, main = run.case(), [key for key in THROUGHPUTS if key in run.values]
    for key, value in run.values.items():
        line = run.lines.get(key, run.line)
        if key in _SETTINGS and math.isfinite(value):
            reading.setting(labels, _SETTINGS[key], value, line)
        elif unit := THROUGHPUTS.get(key) or _SIDE_METRICS.get(key):
            reading.measure(labels, key, value, unit, "sample", line)
        elif (latency := _LATENCY.fullmatch(key)) and value:  # zero stands for a latency that was not measured
            metric = f"{'e2e' if latency[2].startswith('e2e') else latency[2]}_{latency[1]}"
            reading.measure(labels, metric, value, "ms", "sample", line)
            if latency[1] != "max":  # one request decides a maximum
                main.append(metric)
    reading.main_metrics += [metric for metric in main if metric not in reading.main_metrics]


def _label_workloads(runs: list[ServingRun]) -> None:
    """Runs at one load are no repeats if their prompts or answers differ much in length."""
    for key, label in (("total_input_tokens", "input_length"), ("total_output_tokens", "output_length")):
        sized = [run for run in runs if run.values.get("completed", 0) > 0 and run.values.get(key, 0) > 0]
        lengths = [run.values[key] / run.values["completed"] for run in sized]
        by_case = defaultdict(list)
        for run, length in zip(sized, lengths, strict=True):
            by_case[tuple(run.case().items())].append(length)
        if any(max(own) > min(own) * _OTHER_WORKLOAD for own in by_case.values()):
            for run, length in zip(sized, lengths, strict=True):
                run.labels[label] = f"{float(f'{length:.2g}'):g}"  # rounded, so that the other side's matches
