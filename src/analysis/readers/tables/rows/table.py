"""A sheet whose columns have their roles, and what each row says about its own values."""

from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from analysis.model import units
from analysis.model.vocabulary import is_one_of, mentions
from analysis.readers.reading import Reading
from analysis.readers.tables.columns.evidence import Decision, Role
from analysis.readers.tables.columns.outcomes import Outcome, outcome_of
from analysis.readers.tables.rows.cases import row_labels
from analysis.readers.tables.rows.measures import Measure
from analysis.readers.tables.sheet import Column, Sheet


@dataclass
class Table:
    """A sheet whose columns have their roles."""

    sheet: Sheet
    decisions: dict[Column, Decision]
    measures: list[Measure]
    inverted: dict[str, str] = field(default_factory=dict)  # units such as s/it, and the rates that they are read as

    def having(self, *roles: Role) -> list[Column]:
        """The columns with one of these roles."""
        return [column for column in self.sheet.columns if self.decisions[column].role in roles]

    def units_of(self, measure: Measure) -> set[str]:
        """All that a measure's values are printed in."""
        in_rows = [text for column in self.having(Role.UNIT) for text in column.sample]
        return {measure.unit, *in_rows, *(cell.unit for cell in measure.column.sampled_cells)} - {""}

    @property
    def has_timings(self) -> bool:
        """Whether it surely is about speed."""
        in_rows = [text for column in self.having(Role.METRIC) for text in column.sample]
        printed = [unit for measure in self.measures for unit in self.units_of(measure)]
        printed += [units.split_header(name)[1] for name in in_rows]
        is_named = any(mentions(name, "time", "rate") for name in in_rows)
        return (
            is_named or any(map(units.metric_of, printed)) or any(m.metric in ("time", "rate") for m in self.measures)
        )


class Row(msgspec.Struct, gc=False):
    """What a row says about its own values, in columns of other roles."""

    position: int
    line: int
    labels: dict[str, str]
    metric: str
    unit: str
    statistic: str
    outcome: Outcome


def rows_of(table: Table, reading: Reading) -> list[Row]:
    """In the sheet's order. Any note on their labels goes to the reading."""
    count = len(table.sheet.lines)

    def texts(role: Role) -> list[str]:
        return next((column.texts for column in table.having(role)), [""] * count)

    labels = row_labels(table.sheet, table.having(Role.LABEL), table.measures, reading)
    metrics = _metric_names(set(texts(Role.METRIC)))
    in_names = {name: units.split_header(name)[1] for name in metrics}
    own_units = [unit or in_names[name] for unit, name in zip(texts(Role.UNIT), texts(Role.METRIC), strict=True)]
    names = (metrics[name] for name in texts(Role.METRIC))
    return list(
        map(Row, range(count), table.sheet.lines, labels, names, own_units, texts(Role.STATISTIC), _outcomes(table))
    )


def _metric_names(printed: Collection[str]) -> dict[str, str]:
    """A row called `latency (ms)` is the metric `time`, unless another row could be that too."""
    bare = {text: units.split_header(text)[0] or text for text in printed}
    for metric in ("time", "rate"):
        alike = [text for text, name in bare.items() if is_one_of(name, metric) or name == metric]
        if len({bare[text].lower() for text in alike}) == 1:
            bare |= dict.fromkeys(alike, metric)
    return bare


def _outcomes(table: Table) -> list[Outcome]:
    """For each row, a failure of the whole run if there is one, or else any failures inside it."""
    outcomes = [Outcome()] * len(table.sheet.lines)
    for column in table.having(Role.STATUS):
        kind = table.decisions[column].outcome
        assert kind
        own = (outcome_of(kind, column.header, text) for text in column.texts)
        outcomes = [
            max(pair, key=lambda each: (bool(each.reason), not each.failures))
            for pair in zip(outcomes, own, strict=True)
        ]
    return outcomes
