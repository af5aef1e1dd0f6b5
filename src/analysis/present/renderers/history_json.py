"""A history as plain data, for JSON."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from analysis.metrics.profiles.changes import Explanation
from analysis.model.labels import Labelled
from analysis.model.notes import Note
from analysis.present.renderers.json_data import Record, of_gate, of_labelled, of_notes, of_readings, of_table
from analysis.results.history import CHANGE_COLUMNS, History

_CAUSES = {
    "kernels": ["name", "short_name", "baseline_s", "candidate_s", "delta_s"],
    "operators": ["name", "baseline_s", "candidate_s", "delta_s"],
}


def of_history(result: History) -> Record:
    """The keys are listed in docs/api.md."""
    gate = of_gate(result.gate) | {"recent": result.recent} if result.gate else None
    order = Note(f"Runs are ordered by {result.order}.")
    return {
        "order": result.order,
        "runs": of_table(result.runs),
        "series": _series(result),
        "events": _events(result),
        "groups": of_labelled(result.group_scores),
        "gate": gate,
        "notes": of_notes([*result.exclusions, order, *result.notes]),
        "readings": of_readings(result.readings),
    }


def _series(result: History) -> list[Record]:
    tracked, scores = result.tracked, result.scores
    stamps = of_table(result.runs[["run", "date"]])
    values = zip(tracked.points["side"].tolist(), tracked.points["value"].tolist(), strict=True)
    points = _by_case(tracked.points, ({**stamps[run], "value": value} for run, value in values))
    changes = _by_case(result.steps, of_table(result.named(result.steps)[CHANGE_COLUMNS]))
    failed = _by_case(tracked.failures, (stamps[run] for run in tracked.failures["side"]))
    records = of_labelled(Labelled(scores.labels, scores.data[["metric", "unit", "state", "speedup"]]))
    return [
        record | {"points": points[case], "changes": changes[case], "failed": failed[case]}
        for case, record in zip(scores.data.index, records, strict=True)
    ]


def _by_case(table: pd.DataFrame, records: Iterable[Record]) -> dict[int, list[Record]]:
    grouped = defaultdict(list)
    for case, record in zip(table["case"].tolist(), records, strict=True):
        grouped[case].append(record)
    return grouped


def _events(result: History) -> list[Record]:
    return [
        record | _causes(result.causes.get(run, Explanation()))
        for run, record in zip(result.moves["run"], of_table(result.events), strict=True)
    ]


def _causes(explanation: Explanation) -> Record:
    tables = {"kernels": explanation.kernels, "operators": explanation.operators}
    return {
        name: of_table(table.loc[table["delta_s"] != 0, _CAUSES[name]]) if len(table) else []
        for name, table in tables.items()
    }
