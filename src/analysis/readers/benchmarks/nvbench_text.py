"""nvbench's Markdown report and its CSV. As with its JSON, a state's time is the cold GPU mean."""

import re
from collections.abc import Iterator

from analysis.readers.benchmarks.shared.blocks import short_lines
from analysis.readers.benchmarks.shared.headings import by_heading
from analysis.readers.profilers.shared.grids import find_headers, is_cut_row, profiler_grid
from analysis.readers.reading import Reading
from analysis.readers.text.cells import key, split
from analysis.readers.text.document import Document, is_decoration
from analysis.readers.text.grid import Grid
from analysis.readers.text.numbers import parse_number, parse_seconds

_BENCHMARK = re.compile(r"## (\S.*)")
_DEVICE = re.compile(r"### \[(\d+)\] `?([^`]*)`?")
_LOG = re.compile(r"(?:Run|Pass|Warn|Skip|Fail): |\* [A-Z][\w /]+: |# (?:Devices|Log|Benchmark Results)$")
_RUN = re.compile(r"Run: +(?:\[\d+/\d+\] )?(\S+) \[(.*)\]")
_SAMPLES = re.compile(r"\d+x")
_POWER = re.compile(r"^2\^\d+ = ")
_CSV_COLUMNS = ("benchmark", "device", "devicename", "skipped", "gputime")
_CSV_HINT = re.compile(r"Skipped", re.IGNORECASE)


def read_markdown(document: Document) -> list[Reading]:
    """Every table, as one reading. The log above is taken too, for its failures."""
    reading, labels, header, running = Reading(document.source), dict[str, str](), list[str](), dict[str, str]()
    for index, text in short_lines(document):
        cells = split(text, "|") if text.startswith("|") else []
        if _is_header(cells):
            header = cells
        elif header and any(map(_SAMPLES.fullmatch, cells)):
            _read_row(cells, header, labels, document, index, reading)
        elif benchmark := _BENCHMARK.fullmatch(text):
            labels, header = {"benchmark": benchmark[1]}, []
        elif device := _DEVICE.fullmatch(text):
            labels, reading.hardware = labels | {"device": device[1]}, device[2]
        elif run := _RUN.fullmatch(text):
            axes = dict(re.findall(r"(\w[\w{}]*)=(\S+)", run[2].replace("Device=", "device=")))
            running = {"benchmark": run[1]} | axes
        elif running and text.startswith("Fail: "):
            reading.fail(running, text.removeprefix("Fail: ")[:80], document.numbers[index])
        elif not (_LOG.match(text) or (header and is_decoration(text))):
            continue
        reading.take(index)
    return by_heading(reading, document)


def read_csv(document: Document) -> Iterator[Reading]:
    """Each export."""
    for start in find_headers(document, _CSV_HINT, *_CSV_COLUMNS):
        grid = profiler_grid(document, start)
        reading = grid.reading()
        grid.report(reading, grid.damaged)
        _read_states(grid, reading)
        yield reading


def _read_states(grid: Grid, reading: Reading) -> None:
    """The axes are the columns between the device and `Skipped`."""
    benchmark, device, gpu, skipped, time = map(grid.keys.index, _CSV_COLUMNS)
    if not benchmark < device < gpu < skipped < time:
        reading.note("This nvbench table's columns are out of order, so its axes are unknown.", grid.line, doubt=True)
        return
    for row in grid.rows:
        cells, line = row.cells, grid.document.numbers[row.at]
        axes = {grid.header[at]: cells[at] for at in range(gpu + 1, skipped) if cells[at]}
        labels = {"benchmark": cells[benchmark], "device": cells[device]} | axes
        seconds, reading.hardware = parse_seconds(cells[time], "s", grid.decimal), cells[gpu]
        if cells[skipped] == "Yes":
            reading.note(f"A state of {cells[benchmark]} was skipped by the benchmark.", line)
        elif seconds is None or is_cut_row(grid, row, time):
            grid.report(reading, [row.at])
        else:
            reading.measure(labels, "time", seconds, "s", "mean", line)


def _is_header(cells: list[str]) -> bool:
    return {"samples", "cputime", "noise"} <= set(map(key, cells))


def _read_row(
    cells: list[str], header: list[str], labels: dict[str, str], document: Document, index: int, reading: Reading
) -> None:
    keys, line = list(map(key, header)), document.numbers[index]
    time = keys.index("gputime" if "gputime" in keys else "cputime")  # a benchmark may run on the CPU alone
    seconds = parse_seconds(cells[time]) if len(cells) == len(header) else None
    if seconds is None:
        reading.unreadable(document.lines[index], line, cut=document.is_cut_at(index))
        return
    axes: dict[str, str] = {}
    for name, cell in zip(header[: keys.index("samples")], cells, strict=False):
        axes.setdefault(name, _POWER.sub("", cell))  # an element count may repeat an axis's name
    reading.measure(labels | axes, "time", seconds, "s", "mean", line)
    percent = parse_number(cells[time + 1].removesuffix("%")) if keys[time + 1 : time + 2] == ["noise"] else None
    if percent is not None:
        reading.spread(labels | axes, parse_number(cells[keys.index("samples")].removesuffix("x")), percent / 100)
