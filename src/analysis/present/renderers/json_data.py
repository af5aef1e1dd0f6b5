"""Results as plain data, for JSON. Unknown values are None."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from analysis.metrics.sweeps.find import Sweep
from analysis.model.accounts import Account, merged
from analysis.model.labels import Labelled
from analysis.model.logs import Logs, stack
from analysis.model.notes import Finding, Note
from analysis.present.renderers import json_traces
from analysis.present.views.readings import reading_notes
from analysis.results.comparison import Comparison
from analysis.results.comparisons import Comparisons
from analysis.results.gate import Gate
from analysis.results.summary import Summary

Record = dict[str, Any]
_PROFILE_KEYS = [
    "gpu_time_s", "kernel_time_s", "tensor_core_s", "unlisted_s", "tool", "gpu", "rank", "device", "steps", "source",
    "peak_memory_bytes",
]  # fmt: skip
_TIMELINE_KEYS = ["span_s", "busy_s", "idle_s", "overlap"]
_KERNEL_KEYS = ["name", "short_name", "kind", "category", "tensor_core", "rule", "calls", "time_s", "share"]
_KERNEL_KEYS += ["compute_share", "memory_share", "occupancy", "bound"]


def of_summary(summary: Summary) -> Record:
    """The keys are listed in docs/api.md."""
    return {
        "profiles": _profiles(summary),
        "across": _fields(summary.across) if summary.across else None,
        "measurements": of_labelled(summary.measured),
        "groups": of_labelled(summary.group_values),
        "sweeps": _sweeps(summary.sweeps),
        "findings": list(map(_fields, summary.findings)),
        "notes": of_notes([*summary.exclusions, *_doubts(summary.findings), *summary.notes, *reading_notes(summary)]),
        "readings": of_readings(summary.readings),
    }


def of_comparisons(result: Comparisons) -> Record:
    """The keys are listed in docs/api.md."""
    own_notes = [note for each in result for note in (*_doubts(each.findings), *each.notes)]
    untested = [Note(each.certainty) for each in result if (each.scores.data["verdict"] == "untested").any()]
    return {
        "comparisons": list(map(_comparison, result)),
        "sweeps": _sweeps(result.sweeps),
        "gate": of_gate(result.gate) if result.gate else None,
        "notes": of_notes([*result.exclusions, *own_notes, *untested, *result.notes, *reading_notes(result)]),
        "readings": of_readings(result.readings),
    }


def of_inspection(logs: Logs) -> Record:
    """The keys are listed in docs/api.md."""
    return {"readings": of_readings(logs.readings), "notes": of_notes(logs.notes)}


def of_gate(gate: Gate) -> Record:
    """The threshold, and whether and why the gate failed."""
    return {"threshold_percent": gate.limits.percent, "failed": gate.failed, "reasons": list(gate.reasons)}


def of_readings(accounts: Iterable[Account]) -> list[Record]:
    """How each table or block was read."""
    return [
        {
            "source": account.source,
            "line": account.line,
            "format": account.format,
            "lines": [[lines[0], lines[-1]] for lines in merged(account.lines)],
            "columns": list(map(_fields, account.columns)),
        }
        for account in accounts
    ]


def _profiles(summary: Summary) -> list[Record]:
    listed = stack([summary.kernels[summary.kernels["kind"] != "unlisted"], summary.traced.untimed])
    lists = {
        "kernels": _by_profile(_with_fixed_categories(listed), _KERNEL_KEYS),
        "host_calls": _by_profile(summary.host_calls, ["name", "calls", "time_s", "share"]),
    }
    profiles, linked = [], json_traces.of_profiles(summary.traced, of_table)
    for row in of_table(summary.profiles):
        profile = {"label": row["profile"]} | {key: row[key] for key in _PROFILE_KEYS}
        profile |= {name: records[row["profile_id"]] for name, records in lists.items()}
        profile["timeline"] = None if row["span_s"] is None else {key: row[key] for key in _TIMELINE_KEYS}
        profiles.append(profile | linked(row["profile_id"]))
    return profiles


def _comparison(comparison: Comparison) -> Record:
    return {
        "baseline": comparison.baseline,
        "candidate": comparison.candidate,
        "metric": comparison.metric.name,
        "unit": comparison.metric.unit or None,
        "speedup": comparison.speedup._asdict(),
        "certainty": comparison.certainty,
        "doubts": [note.message for note in (*_doubts(comparison.findings), *comparison.notes) if note.doubt],
        "cases": of_labelled(comparison.scores),
        "unmatched": of_labelled(comparison.unscored),
        "broken": of_labelled(comparison.failures),
        "groups": of_labelled(comparison.group_scores),
        "changes": of_table(_with_fixed_categories(comparison.changes)),
        "clocks": of_table(comparison.clocks),
        "findings": list(map(_fields, comparison.findings)),
        **json_traces.of_comparison(comparison, of_table),
    }


def _sweeps(sweeps: Iterable[Sweep]) -> list[Record]:
    return [
        {
            "label": sweep.label,
            "moves_with": list(sweep.moves_with),
            "labels": sweep.labels,
            "metric": sweep.metric.name,
            "winners": [
                lead._replace(first=_whole(lead.first), last=_whole(lead.last))._asdict() for lead in sweep.winners
            ],
        }
        for sweep in sweeps
    ]


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def _with_fixed_categories(rows: pd.DataFrame) -> pd.DataFrame:
    """Reports show time that is not broken down as "unlisted"; JSON keeps to the fixed list of categories."""
    return rows.replace({"category": {"unlisted": "other"}})


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return None if value is pd.NA or value == "" else value


def of_table(table: pd.DataFrame) -> list[Record]:
    """For our own columns, not for labels."""
    if "calls" in table:
        table = table.assign(calls=table["calls"].round().astype("Int64"))
    columns = [map(_plain, table[column].tolist()) for column in table]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _by_profile(table: pd.DataFrame, keys: list[str]) -> dict[int, list[Record]]:
    grouped = defaultdict(list)
    for profile_id, record in zip(table["profile_id"], of_table(table[keys]), strict=True):
        grouped[profile_id].append(record)
    return grouped


def of_labelled(table: Labelled) -> list[Record]:
    """Each row, with its labels under a key of their own."""
    names = list(table.labels)
    return [
        {"labels": {name: value for name, value in zip(names, values, strict=True) if _plain(value)}, **record}
        for values, record in zip(table.labels.to_numpy().tolist(), of_table(table.data), strict=True)
    ]


def _fields(named_tuple: Any) -> Record:
    return {key: _plain(value) for key, value in named_tuple._asdict().items()}


def _doubts(findings: Iterable[Finding]) -> list[Note]:
    doubts = (finding for finding in findings if finding.doubt)
    return [Note(f"{doubt.title}. {doubt.evidence}", doubt.profile or None, doubt=True) for doubt in doubts]


def of_notes(notes: Iterable[Note]) -> list[Record]:
    """Each note as a record."""
    return [
        {"message": message, "source": source, "line": line and int(line), "doubt": bool(doubt)}
        for message, source, line, doubt in dict.fromkeys(notes)
    ]
