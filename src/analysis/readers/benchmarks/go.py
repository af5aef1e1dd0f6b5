"""The text that `go test -bench` prints. Repeated lines are samples."""

import re

from analysis.model import units
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import decimal_mark, parse_number

_NAME = re.compile(r"Benchmark[^a-z\s]\S*")
_RESULT = re.compile(r"\d[\d,]*\s+(\d\S*\s+[^\d\s]\S*/op.*)")
_METRICS = {"B/op": ("memory", "B"), "allocs/op": ("allocations", "")}


def read(document: Document) -> list[Reading]:
    """Every result line, as one reading."""
    reading, package = Reading(document.source), dict[str, str]()
    name = ""  # a benchmark that prints has its result some lines below its name
    for index, line in document.visible():
        text = line.strip()
        if text.startswith("pkg: "):
            package = {"pkg": text.removeprefix("pkg: ")}
        elif text.startswith("cpu: "):
            reading.hardware = text.removeprefix("cpu: ")
        if named := _NAME.match(text):
            name, text = named[0], text[named.end() :].lstrip()
            reading.take(index)
        if name and (result := _RESULT.fullmatch(text)):
            _read_result(result[1], package | _labels(name), document, index, reading)
            reading.take(index)
            name = ""
        elif named and (document.is_cut_at(index) or "/op" in text):
            reading.unreadable(line, document.numbers[index], cut=document.is_cut_at(index))
    return [reading] if reading.has_data or reading.notes else []


def _labels(name: str) -> dict[str, str]:
    stem, _, procs = name.rpartition("-")
    return {"name": stem, "procs": procs} if procs.isdecimal() else {"name": name}


def _read_result(text: str, labels: dict[str, str], document: Document, index: int, reading: Reading) -> None:
    words, line = text.split(maxsplit=100), document.numbers[index]
    decimal = decimal_mark(words[::2]) or "."
    values = [value for numeral in words[::2] if (value := parse_number(numeral, decimal)) is not None]
    if 2 * len(values) != len(words) or (document.is_cut_at(index) and not text.endswith(("/op", "/s"))):
        reading.unreadable(document.lines[index], line, cut=document.is_cut_at(index))
        return
    for value, printed_unit in zip(values, words[1::2], strict=True):
        metric, unit = _metric(printed_unit)
        reading.measure(labels, metric, value, unit, "sample", line)


def _metric(unit: str) -> tuple[str, str]:
    if unit.endswith("/op") and units.seconds_per(unit):
        return "time", unit
    if units.rate_of(unit):
        return "rate", unit
    return _METRICS.get(unit, (unit, unit))
