"""Read the reports of programs that keep a system under load: wrk, hey, ApacheBench, vegeta, sysbench and others.

Their results are throughputs and latencies, under the names that the serving benchmarks have. How long a test ran is
given to it, or follows from the amount of work, so it is no case.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from analysis.model.sample import Statistic
from analysis.read.entries import tiebreak_labels
from analysis.read.lines.document import Document
from analysis.read.parse_result import ParseResult
from analysis.read.tables.table import parse_cell, statistic_in
from analysis.read.tools.headings import label_by_heading


class _ToolPatterns(NamedTuple):
    """A tool's `sign`, which only its output has, and the starts of its report's lines in the order of printing.

    The groups are named for what they hold, and `#` stands for a number with any unit of time. `statistic` names the
    `latency` beside it, and both may be lists. `unit` is that of its throughput.
    """

    name: str
    sign: str
    unit: str
    lines: tuple[str, ...]


_TOOLS = (
    _ToolPatterns("wrk", r"Thread Stats +Avg +Stdev", "req/s", (
        r"Running \w+ test @ (?P<target>\S+)",
        r"(?P<threads>\d+) threads and (?P<connections>\d+) connections",
        r"Thread Stats ",
        r"Latency (?P<latency_mean>#) \S+ (?P<latency_max>#) ",
        r"Latency Distribution .*(?P<mode>Uncorrected)",
        r"(?P<statistic>[\d.]+)% (?P<latency>#)$",
        r".\[Buckets",  # ends wrk2's long table of percentiles
        r"\d+ requests in (?P<duration>#),",
        r"Socket errors: (?P<failed>.*)",
        r"Non-2xx or 3xx responses: (?P<failed>\d+)",
        r"Requests/sec: (?P<throughput>#)",
        r"Transfer/sec: ",
    )),
    _ToolPatterns("hey", r"Slowest:\s+[\d.]+ secs", "req/s", (
        r"Summary:$",
        r"Total: (?P<duration>#)$",
        r"Slowest: (?P<latency_max>#)$",
        r"Fastest: (?P<latency_min>#)$",
        r"Average: (?P<latency_mean>#)$",
        r"Requests/sec: (?P<throughput>#)",
        r"[\d.]+ \[\d+\] \|",
        r"(?P<statistic>[\d.]+)%+ in (?P<latency>#)$",
        r"(?:DNS.\w+|req write|resp wait|resp read): #",
        r"\[[123]\d\d\] \d+ responses|\[\d+\] (?P<failed>\d+) responses",
        r"\[(?P<failed>\d+)\] [A-Za-z]",
    )),
    _ToolPatterns("ApacheBench", r"Requests per second: +[\d.]+ \[#/sec\]", "req/s", (
        r"This is ApacheBench",
        r"Server Software:",
        r"Document Path: (?P<target>\S+)",
        r"Concurrency Level: (?P<connections>\d+)",
        r"Time taken for tests: (?P<duration>#)",
        r"Failed requests: (?P<failed>\d+)",
        r"Non-2xx responses: (?P<failed>\d+)",
        r"Requests per second: (?P<throughput>#)",
        r"Time per request: (?P<latency_mean>#) \[ms\] \(mean\)",
        r"Transfer rate: ",
        r"Total: \d+ \d+ ",
        r"(?P<statistic>\d+)% (?P<latency>\d+)(?: \(longest request\))?$",
    )),
    _ToolPatterns("vegeta", r"Latencies\s+\[(?:min, )?mean, 50", "req/s", (
        r"Requests \[total, rate[a-z, ]*\] (?P<sent>\d{1,15}), (?P<request_rate>#)(?:, (?P<throughput>#))?",
        r"Duration \[total, attack, wait\] (?P<duration>#),",
        r"Latencies \[(?P<statistic>[\w, ]+)\] (?P<latency>.*)",
        r"Success \[ratio\] (?!100)(?P<success>#)%",
        r"Status Codes ",
        r"Error Set:$",
    )),
    _ToolPatterns("sysbench", r"sysbench \d|(?:SQL|OLTP test) statistics:|total number of events:", "events/s", (
        r"sysbench \d",
        r"Number of threads: (?P<threads>\d+)",
        r"(?P<test>Prime numbers limit: \d+)|Doing (?P<mode>.*) test|block size: (?P<block_size>\S+)",
        r"(?:operation|Memory operations type): (?P<operation>\w+)",
        r"\[ ?\d+s ?\] ",
        r"(?:SQL|OLTP test) statistics:",
        r"(?:(?:transactions|Total operations|Operations performed): \d+ \(|events per second: )(?P<throughput>#)",
        r"(?:queries|read/write requests): \d+ \((?P<query_throughput>#)",
        r"read, MiB/s: (?P<read_throughput>#)|written, MiB/s: (?P<write_throughput>#)",
        r"# Mi?B transferred \((?P<transfer_rate>#)",
        r"events/s \(eps\): (?P<throughput>#)",
        r"(?:total time|time elapsed): (?P<duration>#)",
        r"(?:approx\. )?(?P<statistic>min|avg|max|\d\d)(?:(?:th)? percentile)?: (?P<latency>#)$",
        r"execution time \(avg/stddev\)",
    )),
    _ToolPatterns("OpenVINO", r"Count: +\d+ iterations", "FPS", (
        r"Compile model took (?P<compile_time>#)",
        r"First inference took (?P<first_inference>#)",
        r"Count: \d+ iterations",
        r"Duration: (?P<duration>#)",
        r"Latency: (?P<latency_median>#)$|(?P<statistic>Median|Average|AVG|Min|MIN|Max|MAX): (?P<latency>#)$",
        r"Throughput: (?P<throughput>#) FPS",
    )),
    _ToolPatterns("KoboldCpp", r"CtxLimit: ?\d", "tok/s", (
        r"CtxLimit:.*? Process.*?[ (](?P<input_throughput>#)T/s\), Generate.*?[ (](?P<output_throughput>#)T/s\)",
    )),
)  # fmt: skip
_QUANTITY = r"(?:\d{1,4}[hm]){0,2}\d{1,15}(?:\.\d{1,9})?(?: ?(?:[nuµμm]?s|secs|seconds)\b|[mh]\b)?"
_UNITS = {"query_throughput": "queries/s"} | dict.fromkeys(
    ("read_throughput", "write_throughput", "transfer_rate"), "MiB/s"
)
_TIME_UNITS = {"": "ms", "m": "min", "h": "hour"}
_LOADS = ("threads", "connections", "request_rate")
_DETAILS = ("target", "test", "mode", "block_size", "operation")
_MAIN = re.compile(r"(?:\w+_)?throughput|latency_(?:mean|median|p.*)")
_MAIN_DIGITS = 3  # with fewer, rounding alone changes a latency by several percent
_LONGEST_GAP = 16  # lines of a report that hold nothing to read


@dataclass
class _Report:
    """The text and the index of each field of one report, and the indexes of all its known lines."""

    fields: dict[str, tuple[str, int]] = field(default_factory=dict)
    failures: list[tuple[int, int]] = field(default_factory=list)  # a count and its index
    indexes: list[int] = field(default_factory=list)


def read_text(document: Document) -> Iterator[ParseResult]:
    """Yield the reports of each tool. Each report is a run."""
    for tool in _TOOLS:
        if not any(document.search(re.compile(tool.sign))):
            continue
        parsed = ParseResult(document.source)
        for report in _split_into_reports(tool, document):
            if report.failures or any(map(_MAIN.fullmatch, report.fields)):
                _mark_report_lines_taken(report.indexes, document, parsed)
                _record_report_values(report, tool, document, parsed)
        parsed.main_metrics.sort(key=lambda name: name not in ("throughput", "output_throughput"))
        yield from label_by_heading(parsed, document)


def _split_into_reports(tool: _ToolPatterns, document: Document) -> list[_Report]:
    """Split a tool's lines into reports. One ends at a line that should have come earlier, or that comes again."""
    patterns = [re.compile(line.replace("#", _QUANTITY)) for line in tool.lines]
    reports, last = list[_Report](), len(patterns)
    for index, line in document.possible_rows():
        text = " ".join(line.removeprefix("[ INFO ]").split())
        for position, match in enumerate(pattern.match(text) for pattern in patterns):
            if not match:
                continue
            fields = _fields_of_match(match)
            is_again = position == last and "latency" not in match.re.groupindex
            if position < last or (is_again and fields.keys() & reports[-1].fields.keys()):
                reports.append(_Report())
            if failed := sum(map(int, re.findall(r"\d{1,15}", fields.pop("failed", "")))):
                reports[-1].failures.append((failed, index))
            for name, value in fields.items():
                reports[-1].fields.setdefault(name, (value, index))
            reports[-1].indexes.append(index)
            last = position
            break
    return reports


def _fields_of_match(match: re.Match[str]) -> dict[str, str]:
    fields = {name: value for name, value in match.groupdict().items() if value}
    statistics, latencies = (fields.pop(name, "").split(", ") for name in ("statistic", "latency"))
    return fields | {
        f"latency_{_standard_statistic_name(name)}": own
        for name, own in zip(statistics, latencies, strict=False)
        if own
    }


def _standard_statistic_name(name: str) -> str:
    """Return `mean` for `avg`, `median` for `50` and `p99.9` for `99.900`."""
    if not (percent := parse_cell(name)):
        return statistic_in(name) or name
    return {50.0: "median", 100.0: "max"}.get(percent.value, f"p{percent.value:g}")


def _mark_report_lines_taken(indexes: list[int], document: Document, parsed: ParseResult) -> None:
    """Take a report's known lines, and the short stretches between them."""
    parsed.take_run_header(document, indexes[0])
    for earlier, later in pairwise(indexes):
        is_near = later - earlier <= _LONGEST_GAP or document.lines[later].startswith("#[")
        parsed.taken.append(range(earlier + 1 if is_near else later, later + 1))


def _record_report_values(report: _Report, tool: _ToolPatterns, document: Document, parsed: ParseResult) -> None:
    texts = {name: text for name, (text, _) in report.fields.items()}
    loads = {name: round(cell.value) for name in _LOADS if (cell := parse_cell(texts.get(name, "")))}
    known = {name: texts[name] for name in _DETAILS if name in texts} | {name: str(n) for name, n in loads.items()}
    labels = {"name": tool.name} | tiebreak_labels(**known)
    has_queries = bool(texts.get("query_throughput", "").strip("0."))  # they may run outside any transaction
    for count, index in report.failures:
        parsed.add_failure(labels, "failed requests", document.numbers[index], count=count)
    for name, (text, index) in report.fields.items():
        line, cell = document.numbers[index], parse_cell(text)
        if name in (*_DETAILS, "sent"):
            continue
        if name in loads:
            parsed.add_setting(labels, name, loads[name], line)
        elif not cell:
            parsed.note_unreadable_line(document, index)
        elif name == "success":
            parsed.add_failure(
                labels, "failed requests", line, count=max(round(int(texts.get("sent", 1)) * (1 - cell.value / 100)), 1)
            )
        # Any other zero is too small to print, or was not measured.
        elif cell.value or (name == "throughput" and not has_queries):
            unit = _UNITS.get(name, tool.unit if "throughput" in name else _TIME_UNITS.get(cell.unit, cell.unit))
            parsed.add_sample(labels, name, cell.value, unit, Statistic.SAMPLE, line)
            is_fine = "throughput" in name or len(re.sub(r"\D", "", text).lstrip("0")) >= _MAIN_DIGITS
            if _MAIN.fullmatch(name) and is_fine and name not in parsed.main_metrics:
                parsed.main_metrics.append(name)
