"""llama.cpp's `test-backend-ops perf`: a line for each operation."""

import re

from analysis.readers.benchmarks.shared.blocks import short_lines
from analysis.readers.benchmarks.shared.headings import by_heading
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import DIGITS, parse_number

_BACKEND = re.compile(r"Backend \d+/\d+(?:: | \()([\w.-]+)\)?")
_OPERATION = re.compile(r"([A-Z][A-Z0-9_]*)\((.*?)\):(?:\s+|$)")
_PARAMETER = re.compile(r"(\w+)=((?:\[[^]]*\]|[^,])*)")
_RESULT = re.compile(
    rf"\d+ runs -\s+(?P<time>{DIGITS}) \Ss/run(?: - .*/run -\s+(?P<rate>{DIGITS}) (?P<unit>[kKMGT]FLOPS|GB/s))?"
)
_OTHER = re.compile(r"Device (?:description|memory): |Testing \d+ |Backend \S+: |\d+/\d+ \w+ passed|Skipping|OK$|ggml_")


def read(document: Document) -> list[Reading]:
    """Every operation, as one reading."""
    reading, backend, unsupported = Reading(document.source), dict[str, str](), []
    labels: dict[str, str] = {}  # a backend's own messages may put a result some lines below its operation
    for index, text in short_lines(document):
        line = document.numbers[index]
        if operation := _OPERATION.match(text):
            labels = backend | {"op": operation[1]} | dict(_PARAMETER.findall(operation[2]))
            text = text[operation.end() :]
        if labels and (result := _RESULT.match(text)):
            _read_result(result, labels, line, reading)
            labels = {}
        elif operation and text.startswith("not supported"):
            unsupported.append(line)
        elif operation and re.search(r"failed|FAIL|error", text):
            reading.fail(labels, text[:80], line)
        elif "s/run" in text or (operation and document.is_cut_at(index)):
            reading.unreadable(document.lines[index], line, cut=document.is_cut_at(index))
        elif named := _BACKEND.fullmatch(text):
            backend = {"backend": named[1]}
        elif not (operation or _OTHER.match(text)):
            continue
        reading.take(index)
    if unsupported:
        reading.note(f"Operations that the backend does not support: {len(unsupported):,}.", unsupported[0])
    return by_heading(reading, document) if reading.measurements else []


def _read_result(result: re.Match[str], labels: dict[str, str], line: int, reading: Reading) -> None:
    time = parse_number(result["time"])
    if time is None:
        reading.unreadable(result[0], line)
        return
    reading.measure(labels, "time", time, "us", "mean", line)
    if rate := parse_number(result["rate"] or ""):
        reading.measure(labels, "rate", rate, result["unit"], "mean", line)
