"""The text that `go test -bench` prints. Repeated lines are samples."""

import re

from analysis import units
from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.numbers import decimal_mark, parse_number

_SETTING = re.compile(r"(pkg|cpu): (.*)")
_NAME = re.compile(r"Benchmark[^a-z\s]\S*")
_RESULT = re.compile(r"\d[\d,]*\s+(\d\S*\s+[^\d\s]\S*/op.*)")
_METRICS = {"B/op": ("memory", "B"), "allocs/op": ("allocations", "")}


def read(document: Document, found: Found) -> None:
    if not (document.mentions("/op") and document.mentions("benchmark")):
        return
    package: dict[str, str] = {}
    name = ""  # a benchmark that prints has its result some lines below its name
    for index, line in enumerate(document.lines):
        text = line.strip()
        if document.claimed[index]:
            continue
        if setting := _SETTING.fullmatch(text):
            package |= {"pkg": setting[2]} if setting[1] == "pkg" else {}
            found.hardware = setting[2] if setting[1] == "cpu" else found.hardware
        if named := _NAME.match(text):
            name, text = named[0], text[named.end() :].lstrip()
        if name and (result := _RESULT.fullmatch(text)):
            _read_result(result[1], package | _labels(name), document, index, found)
            name = ""
        elif named and (document.is_cut_at(index) or "/op" in text):
            found.unreadable(line, document.numbers[index], cut=document.is_cut_at(index))
        elif not named:
            continue
        document.claim(index, index + 1)


def _labels(name: str) -> dict[str, str]:
    stem, _, procs = name.rpartition("-")
    return {"name": stem, "procs": procs} if procs.isdecimal() else {"name": name}


def _read_result(text: str, labels: dict[str, str], document: Document, index: int, found: Found) -> None:
    words, line = text.split(maxsplit=100), document.numbers[index]
    decimal = decimal_mark(words[::2]) or "."
    values = [value for numeral in words[::2] if (value := parse_number(numeral, decimal)) is not None]
    if 2 * len(values) != len(words) or (document.is_cut_at(index) and not text.endswith(("/op", "/s"))):
        found.unreadable(document.lines[index], line, cut=document.is_cut_at(index))
        return
    for value, unit in zip(values, words[1::2], strict=True):
        metric, unit = _metric(unit)
        found.measure(labels, metric, value, unit, "sample", line)


def _metric(unit: str) -> tuple[str, str]:
    if unit.endswith("/op") and units.seconds_per(unit):
        return "time", unit
    return _METRICS.get(unit) or ("rate" if units.rate_of(unit) else unit, unit)
