"""Google Benchmark's console and CSV output. As plain tables, their aggregates would pass for cases."""

import re

from analysis.readers.benchmarks.google_benchmark import Run, measure_runs
from analysis.readers.benchmarks.shared.blocks import Block, blocks
from analysis.readers.benchmarks.shared.headings import by_heading
from analysis.readers.reading import Reading
from analysis.readers.text.cells import split
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import parse_number

_HEADER = re.compile(
    r"^\s{0,9}(?:Benchmark\s+Time\s+CPU\s+Iterations(?P<counters>.*)|name,iterations,real_time,cpu_time,time_unit.*)",
    re.IGNORECASE,
)
_ROW = re.compile(
    r"(?P<name>\S.{0,400}?)\s{1,200}(?P<real>\d\S{0,20}) (?P<unit>[nuµμ\ufffdm]?s)\s+(?P<cpu>\d\S{0,20}) \S?s"
    r"\s+(?P<iterations>\d+)(?P<counters>.*)"
)
_STOPPED_ROW = re.compile(r"(?P<name>\S.{0,400}?)\s{1,200}(?P<how>ERROR OCCURRED|SKIPPED): '?(?P<why>.*?)'?")
_UNTIMED_ROW = re.compile(r"_(cv|RMS|BigO)\b|\d %\s+\S+ %\s")
_PREAMBLE = re.compile(
    r"^\s{0,9}(?:Run on \(|CPU Caches:|L\d (?:Data|Instruction|Unified) |Load Average: |Running \S+$)"
)
_RATE = re.compile(r"(\d[\d.]*(?:e[+-]\d+)?)([umkKMGTP]?)i?/s")
_POWERS = {"u": -2, "m": -1, "": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}


def read(document: Document) -> list[Reading]:
    """Every table, as one reading. The console starts another whenever the counters change."""
    reading = Reading(document.source)
    for block in blocks(document, _HEADER):
        reading.take(block.start)
        measure_runs(_runs(block, document, reading), {}, reading)
    for index, _ in document.search(_PREAMBLE):
        reading.take(index)
    return by_heading(reading, document, has_repeats=True)


def _runs(block: Block, document: Document, reading: Reading) -> list[tuple[Run, int]]:
    runs, counters = [], block.header["counters"]
    for index, line in block.lines:
        text = line.strip()
        run = _csv_run(text, block.header[0]) if counters is None else _console_run(text, counters.split())
        if run:
            runs.append((run, document.numbers[index]))
        elif not _UNTIMED_ROW.search(text):
            if document.is_cut_at(index):
                reading.unreadable(text, document.numbers[index], cut=True)
            continue
        reading.take(index)
    return runs


def _console_run(text: str, columns: list[str]) -> Run | None:
    if stopped := _STOPPED_ROW.fullmatch(text):
        return _stopped(stopped["name"], stopped["why"], failed=stopped["how"] != "SKIPPED")
    row = _ROW.fullmatch(text)
    if not row:
        return None
    cells = row["counters"].split()
    counters = dict(zip(columns, cells, strict=False)) | dict(cell.split("=", 1) for cell in cells if "=" in cell)
    return Run(
        row["name"],
        iterations=parse_number(row["iterations"]),
        real_time=parse_number(row["real"]),
        cpu_time=parse_number(row["cpu"]),
        time_unit=row["unit"],
        items_per_second=_rate(counters.get("items_per_second", ""), 1000),
        bytes_per_second=_rate(counters.get("bytes_per_second", ""), 1024),  # also where it prints M for Mi
    )


def _rate(cell: str, base: int) -> float | None:
    printed = _RATE.fullmatch(cell)
    value = parse_number(printed[1]) if printed else None
    return value * base ** _POWERS[printed[2]] if printed and value is not None else None


def _csv_run(text: str, header: str) -> Run | None:
    cells = dict(zip(split(header.lower(), ","), split(text, ","), strict=False))
    if cells.get("error_occurred") in ("true", "false"):
        return _stopped(cells["name"], cells.get("error_message", ""), failed=cells["error_occurred"] == "true")
    if not re.fullmatch(r"\S?s", cells.get("time_unit", "")):
        return None
    return Run(
        cells["name"],
        iterations=parse_number(cells["iterations"]),
        real_time=parse_number(cells["real_time"]),
        cpu_time=parse_number(cells["cpu_time"]),
        time_unit=cells["time_unit"],
        items_per_second=parse_number(cells.get("items_per_second", "")),
        bytes_per_second=parse_number(cells.get("bytes_per_second", "")),
    )


def _stopped(name: str, why: str, *, failed: bool) -> Run:
    return Run(name, error_occurred=failed, error_message=why, skipped=not failed, skip_message=why)
