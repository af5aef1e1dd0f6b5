"""Read nccl-tests and rccl-tests, which print a row for each size, with results out of place and in place."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from analysis.model.sample import Statistic
from analysis.model.wording import listing
from analysis.read.lines.document import Document
from analysis.read.lines.json_objects import has_keys, json_results_where, json_results_with_key
from analysis.read.lines.numbers import parse_number
from analysis.read.parse_result import ParseResult
from analysis.read.tools.headings import find_csv_tables, label_by_heading

_HEADER = re.compile(r"#?\s*(?:size\s+count|bytes\s+N)\s+type\s.*?\b((?:cpu)?time\s+algbw\s+busbw.*)", re.IGNORECASE)
_COLUMN_NAMES = re.compile(r"algbw\s{1,80}busbw", re.IGNORECASE)
_ROW = re.compile(r"\d+\s+\d+\s+(?:u?int\d*|half|float|double|bfloat16|char|f(?:p)?8\w+)(?:\s|$)")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
_BANDWIDTH = re.compile(r"\d+\.\d+|\d{4,}|inf|-?nan")  # a large one loses its decimals to fit its column
_ERROR = re.compile(r"(?:\d+|[\d.]+e[+-]\d+|inf|-?nan|N/A)\*?")  # rccl-tests put a star on one that is too large
_COLLECTIVE = re.compile(r"(?:Collective test starting: |[\s/]|^)(\w+)_perf(?:_mpi)?(?:\s|$)")
_DEVICE = re.compile(r"#\s+Rank\s+\d+ (?:.* on\s+(?P<host>\S+)|.*) device\s+\d+ \[[^]]*\] (?P<model>.+)")
_OPTIONS = re.compile(r"\b(agg iters|graph|unalign): (\d+)")
_PLACEMENTS = re.compile(r"out-of-place|in-place")
_COMMENT = re.compile(
    r"#(?:$|\s{2}| (?:Using dev|Out of b|Avg bus|Collective|Errors|[nr]ccl-tests|Blocking|Per-Iter|Parallel|Testing"
    r"|GPU memory|Writing))|.* NCCL INFO | ?(?:Out of bounds values|Avg bus bandwidth) +:"
)
_FAILED_CHECK = re.compile(r"(Out of bounds values|Avg bus bandwidth) *: *\S+ +FAILED")
_FAILURE = re.compile(r"Test (?:(?:NCCL|CUDA|HIP) failure|timeout)")
_CSV_HINT = re.compile("inplace", re.IGNORECASE)
_BOTH_PLACEMENTS = ["out-of-place", "in-place"]
_USUAL_COLUMNS = ["time", "algbw", "busbw", "#wrong"] * 2
_ERROR_COLUMNS = ("#wrong", "error", "res")  # a count of wrong values since 2.13, and before that the largest error
_METRICS = {  # by a column's name, or a key without its underscore
    "time": ("time", "us"),
    "cputime": ("cpu_time", "us"),
    "algbw": ("algbw", "GB/s"),
    "busbw": ("busbw", "GB/s"),
    "imax": ("iteration_max", "us"),
    "ip99": ("iteration_p99", "us"),
}
_DEFAULTS = {"nodes": 1, "agg_iters": 1, "graph": 0, "unalign": 0}
_LABEL_COLUMNS = range(3, 6)  # size, count and type; some collectives add an operation and a root


@dataclass
class _CaseLineAndError:
    """One case's place in a log, and its error if the tool checked its values."""

    labels: dict[str, str]
    line: int
    error: float = 0
    is_broken: bool = False


@dataclass
class _ExecutionState:
    """What the lines so far have said about one execution of the tool."""

    collective: str = ""
    options: dict[str, int] = field(default_factory=dict)
    columns: list[str] = field(default_factory=lambda: _USUAL_COLUMNS)
    placements: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)  # of each rank
    results: list[_CaseLineAndError] = field(default_factory=list)

    def labels(self) -> dict[str, str]:
        """Return the labels that its rows share."""
        return _workload_labels(self.collective, ranks=len(self.hosts), nodes=len(set(self.hosts)), **self.options)


class _Config(msgspec.Struct):
    nthreads: int = 1
    ngpus: int = 1
    aggregated_iterations: int = 1
    graph: int = 0
    devices: list[dict[str, Any]] = []  # the first of each process


class _JsonReport(msgspec.Struct):
    """What `-J` saves. It also holds the process's environment, which is never read."""

    results: list[dict[str, Any]]
    args: list[str] = []
    config: _Config = msgspec.field(default_factory=_Config)
    out_of_bounds: dict[str, Any] | None = None
    average_bus_bandwidth: dict[str, Any] = {}


def read_text(document: Document) -> list[ParseResult]:
    """Return every row and failure. Rows that recur in one table are the tool's own cycles."""
    parsed, test, models = ParseResult(document.source, has_repeats=True), _ExecutionState(), dict[str, None]()
    for index, text in document.possible_rows():
        line = document.numbers[index]
        if _ROW.match(document.raw[index].strip()):  # sizes such as 1 and 2 pass for line numbers
            text = document.raw[index].strip()
        if failure := _FAILURE.search(text):
            _add_fatal_error(failure[0], test, line, parsed)
        elif _ROW.match(text):
            _record_row(_TIMESTAMP.sub("", text).split(), test, document, index, parsed)
        elif check := _FAILED_CHECK.search(text):
            _add_failed_check(check[1], test.results, line, parsed)
        elif device := _DEVICE.fullmatch(text):
            test.hosts.append(device["host"] or "")
            models[device["model"]] = None
        elif not _consume_comment_line(text, test):
            continue
        parsed.take(index)
    parsed.run_headers = [document.numbers[index] for index in document.indexes_matching_words(_COLUMN_NAMES)]
    parsed.hardware = listing(models)
    return label_by_heading(parsed, document)


def read_json(document: Document) -> Iterator[ParseResult]:
    """Yield a result for each report that `-J` saved, and one for the list that rccl-tests saves with `-Z json`."""
    for export in json_results_with_key(document, _JsonReport, "results", "redop", "count"):
        export.parsed.has_repeats = True
        _record_json_report(export.content, export.labels, export.line_of("results"), export.parsed)
        yield export.parsed
    for rows in json_results_where(document, list[dict[str, Any]], "inPlace", _is_rccl_list):
        rows.parsed.has_repeats = True
        for row in rows.content:
            cells = {key.lower(): str(value) for key, value in row.items()}
            _record_rccl_row(cells, rows.labels, rows.line_of("inPlace"), rows.parsed)
        yield rows.parsed


def read_csv(document: Document) -> Iterator[ParseResult]:
    """Yield a result for each table that rccl-tests saves with `-Z csv`."""
    for grid, parsed in find_csv_tables(document, _CSV_HINT, "size", "type", "inplace", "time", "busbw"):
        parsed.has_repeats = True
        for row in grid.rows:
            _record_rccl_row(dict(zip(grid.keys, row.cells, strict=True)), {}, document.numbers[row.at], parsed)
        yield parsed


# What all forms share


def _workload_labels(collective: str, **numbers: int) -> dict[str, str]:
    """Return the labels of one execution. A number has none if it is unknown, or is the tool's default."""
    labels = {name: str(number) for name, number in numbers.items() if number not in (0, _DEFAULTS.get(name))}
    return {"collective": collective} | labels if collective else labels


def _row_labels(size: str, kind: str, *others: str) -> dict[str, str]:
    labels = {"size": size, "type": kind}
    for cell in others:
        if cell not in ("", "none", "-1"):
            labels["root" if cell.isdecimal() else "redop"] = cell
    return labels


def _add_case(labels: dict[str, str], cells: dict[str, str], line: int, parsed: ParseResult) -> _CaseLineAndError:
    """Add one case's samples from its cells by column, or its failure if it has wrong values."""
    if "ranks" in labels:
        parsed.add_setting(labels, "ranks", int(labels["ranks"]), line)
    printed = next((cells[column] for column in _ERROR_COLUMNS if column in cells), "")
    error = math.inf if printed.endswith(("nan", "inf")) else parse_number(printed.rstrip("*")) or 0
    has_wrong_values = "#wrong" in cells and error >= 1  # without a header, a rounding error may stand in this column
    result = _CaseLineAndError(labels, line, error, is_broken=printed.endswith("*") or has_wrong_values)
    if result.is_broken:
        parsed.add_failure(labels, "wrong values", line)
        return result
    for column, cell in cells.items():
        metric, unit = _METRICS.get(column.replace("_", ""), ("", ""))
        if metric and (value := parse_number(cell)):  # a small size has a bandwidth of 0.00
            in_ms = metric == "time" and "res" in cells  # as until 2019
            parsed.add_sample(labels, metric, value, "ms" if in_ms else unit, Statistic.MEAN, line)
    return result


def _add_failed_check(check: str, results: list[_CaseLineAndError], line: int, parsed: ParseResult) -> None:
    """Record a check that the footer calls FAILED. Wrong values lie in the cases with the largest error."""
    if not results:
        parsed.add_crash(f"{check}: FAILED", line)
    elif check != "Out of bounds values":
        for result in results:
            parsed.add_failure(result.labels, "bandwidth below NCCL_TESTS_MIN_BW", result.line)
    elif not any(result.is_broken for result in results):
        largest = max(result.error for result in results)
        for result in (result for result in results if result.error == largest):
            parsed.add_failure(result.labels, "wrong values", result.line)


def _add_fatal_error(reason: str, test: _ExecutionState, line: int, parsed: ParseResult) -> None:
    """Record that the tool stopped with an error, which each rank may print. Its last case counts as broken."""
    parsed.add_crash(reason, line)
    for result in test.results[-1:]:
        parsed.add_failure(result.labels, reason, result.line)
    test.results = []


# Text


def _consume_comment_line(text: str, test: _ExecutionState) -> bool:
    """Record what a line says of the rows below, and say whether it is one of the tool's."""
    if collective := _COLLECTIVE.search(text):
        test.collective = collective[1]
    if text.startswith("# nThread"):
        test.options = {name.replace(" ", "_"): int(value) for name, value in _OPTIONS.findall(text)}
        test.hosts, test.placements, test.results = [], [], []
    elif header := _HEADER.fullmatch(text):
        test.columns, test.results = [name for name in header[1].lower().split() if name != "timestamp"], []
    elif _COMMENT.match(text):
        test.placements = _PLACEMENTS.findall(text) or test.placements
    else:
        return False
    return True


def _record_row(cells: list[str], test: _ExecutionState, document: Document, index: int, parsed: ParseResult) -> None:
    columns = test.columns
    leading, results = cells[: -len(columns)], list(zip(columns, cells[-len(columns) :], strict=False))
    if (
        len(leading) not in _LABEL_COLUMNS
        or "." in "".join(leading)
        or not all(_cell_fits_column(*pair) for pair in results)
    ):
        parsed.note_unreadable_line(document, index, " ".join(cells))
        return
    starts = [at for at, column in enumerate(columns) if column == columns[0]]
    placements = _BOTH_PLACEMENTS if len(starts) == 2 else test.placements
    case = test.labels() | _row_labels(leading[0], *leading[2:])
    for position, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
        labels = case | {"placement": placements[position]} if len(placements) == len(starts) else case
        test.results.append(_add_case(labels, dict(results[start:end]), document.numbers[index], parsed))


def _cell_fits_column(column: str, cell: str) -> bool:
    """Say whether a cell is spelled as its column's are. If one is not, the row has lost or gained a cell."""
    if column in _ERROR_COLUMNS:
        return bool(_ERROR.fullmatch(cell))
    if column.endswith("bw"):
        return bool(_BANDWIDTH.fullmatch(cell))
    return column not in _METRICS or parse_number(cell) is not None


# Saved files


def _record_json_report(report: _JsonReport, section: dict[str, str], line: int, parsed: ParseResult) -> None:
    config, program = report.config, _COLLECTIVE.search("".join(report.args[:1]))
    shared = section | _workload_labels(
        program[1] if program else "",
        ranks=config.nthreads * config.ngpus * max(len(config.devices), 1),
        nodes=len({str(device.get("hostname")) for device in config.devices}),
        agg_iters=config.aggregated_iterations,
        graph=config.graph,
    )
    parsed.hardware = listing(dict.fromkeys(str(device.get("device_info", "")) for device in config.devices))
    test = _ExecutionState()
    for row in report.results:
        case = shared | _row_labels(*(str(row.get(key, "")).strip() for key in ("size", "type", "redop", "root")))
        for placement in _BOTH_PLACEMENTS:
            if isinstance(values := row.get(placement.replace("-", "_")), dict):
                cells = {key.replace("nwrong", "#wrong"): str(value) for key, value in values.items()}
                test.results.append(_add_case(case | {"placement": placement}, cells, line, parsed))
    if report.out_of_bounds is None:
        _add_fatal_error("the report ends before its checks", test, line, parsed)
    elif report.out_of_bounds.get("okay") is False:
        _add_failed_check("Out of bounds values", test.results, line, parsed)
    if report.average_bus_bandwidth.get("okay") is False:
        _add_failed_check("Avg bus bandwidth", test.results, line, parsed)


def _is_rccl_list(value: Any) -> bool:
    return isinstance(value, list) and any(has_keys(row, "size", "type", "inPlace", "busBw") for row in value[:1])


def _record_rccl_row(cells: dict[str, str], section: dict[str, str], line: int, parsed: ParseResult) -> None:
    """Read a row of rccl-tests' own CSV or JSON. Its `ranks` are processes, each of which may have several GPUs."""
    counts = {name: int(cell) for name, cell in cells.items() if cell.isdecimal() and cell.isascii()}
    if parse_number(cells.get("time", "")) is None or "size" not in counts:
        parsed.note_unreadable_text(" ".join(cells.values()), line)
        return
    ranks = counts.get("gpus") or counts.get("ranks", 0) * counts.get("gpusperrank", 1)
    labels = section | _workload_labels(
        cells.get("collective") or cells.get("name", ""), ranks=ranks, nodes=counts.get("nodes", 0)
    )
    labels |= _row_labels(cells["size"], cells.get("type", ""), cells.get("redop", ""))
    labels["placement"] = _BOTH_PLACEMENTS[bool(counts.get("inplace"))]
    _add_case(labels, {"#wrong": cells.get("wrong", "")} | cells, line, parsed)
