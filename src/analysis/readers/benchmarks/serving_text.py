"""The result block that vLLM's and SGLang's serving benchmarks print."""

import math
import re

from analysis.readers.benchmarks.shared.headings import by_heading
from analysis.readers.benchmarks.shared.serving_runs import ServingRun, is_result, record
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import DIGITS, parse_number

_TITLE = re.compile(r"={0,40} ?(?:Serving|Offline Throughput) Benchmark Result ?={0,40}", re.IGNORECASE)
_SUBTITLE = re.compile(r"-{2,40}[A-Z][^:|]{1,60}-{2,40}")
_FIELD = re.compile(r"(?P<mark>[+-] ?)?(?P<name>[A-Za-z][^:|]{1,60}):\s{0,200}(?P<value>.{0,200})")
_VALUE = re.compile(r"(\S+)(?:\s+[(<#←↑↓][^:]*)?")  # people add remarks such as `(+5%)`
_LATENCY = re.compile(r"(mean|median|max|p\d[\d.]*) (ttft|tpot|itl|e2el|e2e latency) \(ms\)")
_PROMPTS = re.compile(r"num[-_]prompts[= ](\d{1,9})")
_PREAMBLE = re.compile(r"(?:Starting|Initial test|Warm(?:up|ing)|Skipping endpoint|Waiting for|Burstiness|tip:) ")
_OFFLINE = re.compile(
    rf"Throughput: (?P<request_throughput>{DIGITS}) requests/s, (?P<total_throughput>{DIGITS}) (?:total )?tokens/s"
    rf"(?:, (?P<output_throughput>{DIGITS}) output tokens/s)?"
)
_ENDS_IN_FULL = re.compile(r"\.\d\d$")
_KEYS = {
    "successful requests": "completed",
    "failed requests": "failed",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",  # as SGLang spelt it for a time
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "request throughput (req/s)": "request_throughput",
    "request goodput (req/s)": "request_goodput",
    "input token throughput (tok/s)": "input_throughput",
    "output token throughput (tok/s)": "output_throughput",
    "total token throughput (tok/s)": "total_throughput",
    "peak output token throughput (tok/s)": "peak_output_throughput",
}
_LOADS = ("max_concurrency", "request_rate")
_UNLIMITED = ("inf", "none", "not set", "trace")
_ROUNDING = 0.005  # the block prints two decimals


def read(document: Document) -> list[Reading]:
    """Every block, as one reading. A block is known by its fields, as pastes often lose its title."""
    reading, runs = Reading(document.source), [ServingRun(0)]
    is_open = False  # between a block's first field and its closing rule
    for index, text in ((index, line.strip()) for index, line in document.visible() if line.strip()):
        field = _FIELD.fullmatch(text)
        key = _key(field["name"]) if field else ""
        prompts = _PROMPTS.search(text)
        if _begins_a_run(runs[-1], key, bool(prompts or _TITLE.fullmatch(text))):
            runs.append(ServingRun(0))
        if offline := _OFFLINE.fullmatch(text):
            runs += [_offline_run(offline, document.numbers[index]), ServingRun(0)]
        elif prompts:
            runs[-1].values["num_prompts"] = int(prompts[1])
        elif field and key:
            _read_field(key, field, runs[-1], document, index, reading)
            is_open = key not in _LOADS or is_open
        elif _TITLE.fullmatch(text) or not text.strip("=`"):
            is_open = bool(text.strip("=`"))
        elif not (_PREAMBLE.match(text) or (is_open and (field or _SUBTITLE.fullmatch(text)))):
            continue
        reading.take(index)
    runs = [run for run in runs if any(map(is_result, run.values))]
    for run in runs:
        _refine_request_rate(run.values)
    record([(run, reading) for run in runs])
    return by_heading(reading, document)


def _offline_run(rates: re.Match[str], line: int) -> ServingRun:
    """`vllm bench throughput` prints one line."""
    values = {key: parse_number(rate or "") for key, rate in rates.groupdict().items()}
    return ServingRun(line, {"benchmark": "offline"}, {key: rate for key, rate in values.items() if rate is not None})


def _key(name: str) -> str:
    """The key that the saved JSON has for a field, if it is one that we read."""
    name = " ".join(name.lower().split())
    if latency := _LATENCY.fullmatch(name):
        return f"{latency[1]}_{latency[2].replace(' ', '_')}_ms"
    return _KEYS.get(name, "")


def _begins_a_run(run: ServingRun, key: str, is_opening: bool) -> bool:
    """The load is printed both above a block and in it, ahead of the results."""
    if is_opening or key in _LOADS:
        return any(map(is_result, run.values))
    return key in run.values


def _read_field(
    key: str, field: re.Match[str], run: ServingRun, document: Document, index: int, reading: Reading
) -> None:
    line, printed = document.numbers[index], _VALUE.fullmatch(field["value"])
    value = parse_number(printed[1]) if printed else None
    if field["value"].lower() in _UNLIMITED and key in _LOADS:
        value = math.inf
    is_cut = document.is_cut_at(index) and not _ENDS_IN_FULL.search(field["value"])
    if value is None or value < 0 or is_cut or field["mark"] in ("+", "-"):
        reading.unreadable(field[0], line, cut=is_cut)
        return
    run.values[key], run.lines[key] = value, line
    run.line = run.lines.get("completed", line)


def _refine_request_rate(values: dict[str, float]) -> None:
    """Rounding alone takes a rate from 0.05 to 0.04. The count and the duration give it in full."""
    if values.get("duration") and values.get("request_throughput", 1) < 1:
        exact = values.get("completed", 0) / values["duration"]
        if abs(exact - values["request_throughput"]) <= _ROUNDING:
            values["request_throughput"] = exact
