"""The table of `asv compare` and `asv continuous`: aligned up to 0.5, and Markdown since."""

import re

from analysis.readers.benchmarks.shared.blocks import short_lines
from analysis.readers.benchmarks.shared.headings import by_heading
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import parse_number

_HEADER = re.compile(r"^\s{0,80}before\s+after\s+ratio\s*$|Change\s{0,80}\|\s{0,80}Before\b.{0,400}\|\s*Ratio", re.I)
_NUMBER = r"-?\d[\d.]*(?:e[+-]?\d+)?"
_CELL = rf"n/a|failed|{_NUMBER}[^\s\d±]{{0,2}}(?:(?:±|\+-){_NUMBER}[^\s\d]{{0,2}})?"
_ROW = re.compile(
    rf"(?:(?P<mark>[-+x!*])\s+)?(?P<before>{_CELL})\s+(?P<after>{_CELL})\s+(?:~?\d[\d.]*|n/a)\s+(?P<name>[A-Za-z_].*)"
)
_QUANTITY = re.compile(rf"({_NUMBER})(?:(?:±|\+-){_NUMBER})?([^\s\d±+]{{0,2}})")
_KIND = re.compile(r"(?:^|[.\s])(time|timeraw|peakmem|mem|track)_")
_COMMITS = re.compile(r"\s*[\[<]\S+[\]>](?:\s+[\[<]\S+[\]>])?\s*")
_DAMAGED_ROW = re.compile(r"[-+x!*|\s]{0,80}(?:\d|failed|n/a)")
_PROGRESS = re.compile(r"\[ *[\d.]+%\] ·")  # `asv continuous` logs each result on its way to the table
_SECONDS = {"ns": 1e-9, "ms": 1e-3, "s": 1, "m": 60, "h": 3600} | dict.fromkeys(("μs", "µs", "us"), 1e-6)
_BYTES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def read(document: Document) -> list[Reading]:
    """Every row, as one reading, with `before` and `after` as `series`. Without a header, its name proves a row."""
    reading, has_header, log_start = Reading(document.source), False, None
    for index, text in short_lines(document):
        line = document.numbers[index]
        row = _ROW.fullmatch(text.strip("|").replace("|", " ", 4).strip() if text[0] == "|" else text)
        if _HEADER.search(text):
            reading.taken.append(range(index if log_start is None else log_start, index))
            has_header, log_start = True, None
        elif row and (has_header or _KIND.search(row["name"])):
            _read_row(row, line, reading)
        elif _PROGRESS.match(text):
            log_start = index if log_start is None else log_start
            continue
        elif has_header and log_start is None and _DAMAGED_ROW.match(text) and _KIND.search(text):
            reading.unreadable(text, line, cut=document.is_cut_at(index))
        elif not (has_header and _COMMITS.fullmatch(text)):
            continue
        reading.take(index)
    return by_heading(reading, document)


def _read_row(row: re.Match[str], line: int, reading: Reading) -> None:
    if row["mark"] == "x":
        reading.note(f"Skipped {row['name']}: asv says that its code changed between the runs.", line, doubt=True)
        return
    kind = _KIND.search(row["name"])
    for side in ("before", "after"):
        labels, quantity = {"name": row["name"], "series": side}, _QUANTITY.match(row[side])
        if row[side] == "failed":
            reading.fail(labels, "failed", line)
        elif quantity:
            _read_value(quantity, kind[1] if kind else "", labels, line, reading)


def _read_value(quantity: re.Match[str], kind: str, labels: dict[str, str], line: int, reading: Reading) -> None:
    """The name says what a benchmark measures. `m` is a minute, and `M` a megabyte."""
    value, suffix = parse_number(quantity[1]), quantity[2]
    if value is not None and (suffix in _SECONDS or (value == 0 and kind.startswith("time"))):
        reading.measure(labels, "time", value * _SECONDS.get(suffix, 1), "s", "median", line)
    elif value is not None and suffix in _BYTES and (suffix or kind.endswith("mem")):
        reading.measure(labels, "memory", value * _BYTES[suffix], "B", "median", line)
    elif value is not None and not suffix:
        reading.measure(labels, "tracked", value, "", "median", line)
    else:
        reading.unreadable(f"{quantity[0]} {labels['name']}", line)
