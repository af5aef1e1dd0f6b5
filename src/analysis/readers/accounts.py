"""The account of what a tool's own reader took."""

from analysis.model import units
from analysis.model.accounts import Account, ColumnAccount
from analysis.readers.reading import Reading

_REASON = "the format defines it"


def account_of(reading: Reading) -> Account:
    """Its labels and metrics stand for columns."""
    labels = dict.fromkeys(name for row in reading.measurements for name in row.labels)
    metrics = dict.fromkeys((row.metric, row.unit) for row in reading.measurements)
    columns = [ColumnAccount(name, "label", "", _REASON) for name in labels]
    columns += [ColumnAccount(name, units.metric_of(unit) or "result", unit, _REASON) for name, unit in metrics]
    columns += [
        ColumnAccount(name, "setting", "", _REASON) for name in dict.fromkeys(row.name for row in reading.settings)
    ]
    lines = tuple(reading.lines)
    first = min((used.start for used in lines), default=None)
    return Account(reading.source, first, reading.format, tuple(columns), lines)
