"""llama-bench's CSV, JSON and JSON lines. Its Markdown is a plain table."""

import re
from collections.abc import Iterator
from typing import Any

from analysis.readers.profilers.shared.grids import find_headers, profiler_grid
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import has_keys, results_where
from analysis.readers.text.numbers import parse_number

_HINT = re.compile("avg_ts", re.IGNORECASE)
_NO_SETTING = re.compile(r"build_|test_time|(?:avg|stddev|samples)_|model_|n_(?:prompt|gen|depth)$")
_Test = dict[str, Any]


def read_csv(document: Document) -> Iterator[Reading]:
    """Each table, with a case for each test."""
    for start in find_headers(document, _HINT, "nprompt", "avgns", "avgts"):
        grid = profiler_grid(document, start)
        reading, names = grid.reading(), [name.lower() for name in grid.header]
        grid.report(reading, grid.damaged)
        tests = [dict(zip(names, row.cells, strict=True)) for row in grid.rows]
        for row, test, labels in zip(grid.rows, tests, _cases(tests), strict=True):
            if document.is_cut_at(row.at) and document.lines[row.at].count('"') % 2:
                grid.report(reading, [row.at])
            else:
                _read_test(test, labels, grid.decimal, document.numbers[row.at], reading)
        yield reading


def read_json(document: Document) -> Iterator[Reading]:
    """Each test, with its repetitions as samples."""
    exports = list(results_where(document, _Test, "n_prompt", lambda value: has_keys(value, "n_prompt", "avg_ts")))
    for export, labels in zip(exports, _cases([export.content for export in exports]), strict=True):
        _read_test(export.content, export.labels | labels, ".", export.line_of("avg_ts"), export.reading)
        yield export.reading


def _cases(tests: list[_Test]) -> list[dict[str, str]]:
    """The model, the test as the tool names it, and the settings that vary. A build counts only beside another."""
    keys = dict.fromkeys(key for test in tests for key in test if not _NO_SETTING.match(key) or key == "build_commit")
    varying = [key for key in keys if len({str(test.get(key)) for test in tests}) > 1]
    models = {(str(test.get("model_type")), str(test.get("model_filename"))) for test in tests}
    if len(models) > len(dict(models)):  # two files of one type
        varying.append("model_filename")
    return [
        {"model": str(test.get("model_type", "")), "test": _name(test)} | {key: str(test.get(key)) for key in varying}
        for test in tests
    ]


def _name(test: _Test) -> str:
    prompt, generated, depth = (str(test.get(key, 0)) for key in ("n_prompt", "n_gen", "n_depth"))
    name = "+".join(f"{kind}{count}" for kind, count in (("pp", prompt), ("tg", generated)) if count != "0")
    return name if depth == "0" else f"{name} @ d{depth}"


def _read_test(test: _Test, labels: dict[str, str], decimal: str, line: int, reading: Reading) -> None:
    reading.hardware = str(test.get("gpu_info") or test.get("cpu_info") or "")
    for metric, suffix, unit in (("rate", "ts", "t/s"), ("time", "ns", "ns")):
        samples = test.get(f"samples_{suffix}")
        printed = [("sample", sample) for sample in samples] if isinstance(samples, list) else []
        for statistic, numeral in printed or [("mean", test.get(f"avg_{suffix}"))]:
            if (value := parse_number(str(numeral), decimal)) is None:
                reading.unreadable(f"{labels['test']} {numeral}", line)
            else:
                reading.measure(labels, metric, value, unit, statistic, line)
