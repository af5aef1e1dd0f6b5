"""The JSON that vLLM's serving benchmark saves, and the JSON lines that SGLang's appends."""

from typing import Any

from analysis.readers.benchmarks.shared.serving_runs import ServingRun, is_result, record
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.json_objects import has_keys, results_where
from analysis.readers.text.numbers import parse_number

_KEYS = {
    "total_token_throughput": "total_throughput",
    "max_output_tokens_per_s": "peak_output_throughput",
    "request_goodput:": "request_goodput",  # as vLLM spelt it for a time
}
_LABELS = {"model_id": "model", "backend": "backend", "dataset_name": "dataset", "label": "tag", "tag": "tag"}
_RANDOM_LENGTHS = {"random_input_len": "input_length", "random_output_len": "output_length"}


def read(document: Document) -> list[Reading]:
    """Each saved run."""
    runs = []
    for export in results_where(document, dict[str, Any], "completed", _is_run):
        saved = export.content
        runs.append(
            (ServingRun(export.line_of("completed"), export.labels | _labels(saved), _values(saved)), export.reading)
        )
    record(runs)
    return [reading for _, reading in runs]


def _is_run(value: Any) -> bool:
    return has_keys(value, "completed", "total_input_tokens") and any(map(is_result, value))


def _labels(saved: dict[str, Any]) -> dict[str, str]:
    """SGLang saves the random lengths whichever dataset ran."""
    is_random = str(saved.get("dataset_name")).startswith("random")
    names = _LABELS | _RANDOM_LENGTHS if is_random else _LABELS
    return {label: str(saved[key]) for key, label in names.items() if saved.get(key)}


def _values(saved: dict[str, Any]) -> dict[str, float]:
    values = {}
    for key, item in saved.items():
        if isinstance(item, int | float | str) and (value := parse_number(str(item))) is not None and value >= 0:
            values[_KEYS.get(key, key)] = value
    if isinstance(errors := saved.get("errors"), list) and any(errors):
        values.setdefault("failed", sum(map(bool, errors)))
    return values
