"""The text that `go test -bench` prints. Repeated lines are samples."""

import re

from analysis import units
from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.numbers import decimal_mark, parse_number

_LINE = re.compile(r"^\s{0,40}(?:(pkg|cpu): (.*)|(Benchmark[^a-z\s]\S*)\s+(\d.*))")
_METRICS = {"B/op": ("memory", "B"), "allocs/op": ("allocations", "")}


def read(document: Document, found: Found) -> None:
    if not document.mentions("/op"):
        return
    package: dict[str, str] = {}
    for index, match in document.search(_LINE):
        setting, value, name, rest = match.groups()
        if setting == "pkg":
            package = {"pkg": value.strip()}
        elif setting == "cpu":
            found.hardware = value.strip()
        elif (words := rest.split()[1:]) and words[1:2] and words[1][0].isdigit():
            continue  # more numbers in a row: some other table
        else:
            document.claim(index, index + 1)
            decimal = decimal_mark(words[::2]) or "."
            values = [parse_number(numeral, decimal) for numeral in words[::2]]
            cut = document.is_cut_at(index) and not re.search(r"/(op|s)$", rest.rstrip())
            if cut or not words or len(words) % 2 or None in values:
                found.unreadable(match.string, document.numbers[index], cut=document.is_cut_at(index))
                continue
            stem, _, procs = name.rpartition("-")
            labels = package | ({"name": stem, "procs": procs} if procs.isdecimal() else {"name": name})
            for number, unit in zip(values, words[1::2], strict=True):
                metric, unit = _metric(unit)
                found.measure(labels, metric, number or 0.0, unit, "sample", document.numbers[index])


def _metric(unit: str) -> tuple[str, str]:
    if unit.endswith("/op") and units.seconds_per(unit):
        return "time", unit
    return _METRICS.get(unit) or ("rate" if units.rate_of(unit) else unit, unit)
