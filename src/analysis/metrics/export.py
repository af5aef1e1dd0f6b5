"""Results as plain data, for JSON. Unknown values are None."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis.model import CASE_COLUMNS, MEASUREMENT_COLUMNS, Finding, Note

if TYPE_CHECKING:
    from analysis.metrics.comparison import Comparison, Comparisons
    from analysis.metrics.summary import Summary

Record = dict[str, Any]
_KERNEL_KEYS = ["name", "short_name", "kind", "category", "tensor_core", "rule", "calls", "time_s", "share"]


def summary_dict(summary: "Summary") -> Record:
    listed = summary.kernels[summary.kernels["kind"] != "unlisted"]
    kernels = _by_profile(_with_fixed_categories(listed), _KERNEL_KEYS)
    host_calls = _by_profile(summary.host_calls, ["name", "calls", "time_s", "share"])
    profiles = [
        {"label": row["profile"]}
        | {key: row[key] for key in ("gpu_time_s", "kernel_time_s", "tensor_core_s", "unlisted_s")}
        | {key: row[key] for key in ("tool", "gpu", "rank", "device", "steps", "source")}
        | {"kernels": kernels[row["profile"]], "host_calls": host_calls[row["profile"]]}
        | {
            "timeline": None
            if row["span_s"] is None
            else {k: row[k] for k in ("span_s", "busy_s", "idle_s", "overlap")}
        }
        for row in _records(summary.profiles.drop(columns="ranges"))
    ]
    return {
        "profiles": profiles,
        "across": summary.across and {key: _plain(value) for key, value in summary.across._asdict().items()},
        "measurements": _labelled(summary.measurements, MEASUREMENT_COLUMNS),
        "groups": _labelled(summary.groups, list(summary.groups.columns[-4:])),
        "findings": [_finding(finding) for finding in summary.findings],
        "notes": _notes([*summary.exclusions, *_doubts(summary.findings), *summary.notes]),
    }


def comparisons_dict(result: "Comparisons") -> Record:
    own_notes = [note for comparison in result for note in (*_doubts(comparison.findings), *comparison.notes)]
    own_notes += [Note(c.certainty) for c in result if (c.cases["verdict"] == "untested").any()]
    gate = {"threshold_percent": result.fail_if_slower, "failed": result.gate_failed}
    return {
        "comparisons": [_comparison(comparison) for comparison in result],
        "gate": None if result.fail_if_slower is None else gate,
        "notes": _notes([*result.exclusions, *own_notes, *result.notes]),
    }


def _comparison(comparison: "Comparison") -> Record:
    return {
        "baseline": comparison.baseline,
        "candidate": comparison.candidate,
        "metric": comparison.metric.name,
        "unit": comparison.metric.unit or None,
        "speedup": comparison.speedup._asdict(),
        "certainty": comparison.certainty,
        "doubts": [note.message for note in (*_doubts(comparison.findings), *comparison.notes) if note.doubt],
        "cases": _labelled(comparison.cases, CASE_COLUMNS),
        "unmatched": _labelled(comparison.unmatched, ["reason"]),
        "groups": _labelled(comparison.groups, list(comparison.groups.columns[-5:])),
        "changes": _records(_with_fixed_categories(comparison.changes)),
        "clocks": _records(comparison.clocks),
        "findings": [_finding(finding) for finding in comparison.findings],
    }


def _with_fixed_categories(rows: pd.DataFrame) -> pd.DataFrame:
    """Reports show time that is not broken down as "unlisted"; JSON keeps to the fixed list of categories."""
    return rows.replace({"category": {"unlisted": "other"}})


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return None if value is pd.NA or value == "" else value


def _records(table: pd.DataFrame) -> list[Record]:
    if "calls" in table:
        table = table.assign(calls=table["calls"].round().astype("Int64"))
    columns = [map(_plain, table[column].tolist()) for column in table]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _by_profile(table: pd.DataFrame, keys: list[str]) -> dict[str, list[Record]]:
    grouped = defaultdict(list)
    for profile, record in zip(table["profile"], _records(table[keys]), strict=True):
        grouped[profile].append(record)
    return grouped


def _labelled(table: pd.DataFrame, keys: list[str]) -> list[Record]:
    labels = _records(table.drop(columns=keys)) or [{}] * len(table)
    return [
        {"labels": {label: value for label, value in own.items() if value is not None}, **record}
        for own, record in zip(labels, _records(table[keys]), strict=True)
    ]


def _finding(finding: Finding) -> Record:
    return {key: _plain(value) for key, value in finding._asdict().items()}


def _doubts(findings: Iterable[Finding]) -> list[Note]:
    return [Note(f"{f.title}. {f.evidence}", f.profile or None, doubt=True) for f in findings if f.doubt]


def _notes(notes: Iterable[Note]) -> list[Record]:
    return [
        {"message": message, "source": source, "line": line and int(line), "doubt": bool(doubt)}
        for message, source, line, doubt in dict.fromkeys(notes)
    ]
