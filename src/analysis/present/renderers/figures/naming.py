"""What axes and marks are called."""

import pandas as pd

from analysis.model import wording
from analysis.present import charts


def plain_label(value: object) -> str:
    """Without float noise: 0.30000000000000004 is 0.3."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def words(column: str) -> str:
    """A column's name, as an axis has it."""
    return column.removesuffix("_s").replace("_", " ")


def row_names(chart: charts.Chart, *columns: str | None) -> list[str]:
    """Each row's name: what it holds in these columns, and in those that the chart gives for hovering."""
    data, ordered = chart.data, filter(None, [*columns[:1], *chart.hover, *columns[1:]])
    parts = [_named(column, data[column].map(plain_label)) for column in ordered]
    return [", ".join(dict.fromkeys(row)) for row in zip(*parts, strict=True)] if parts else [""] * len(data)


def _named(column: str, texts: pd.Series) -> pd.Series:
    """A bare number says nothing without its column."""
    return texts.mask(pd.to_numeric(texts, errors="coerce").notna(), f"{words(column)} " + texts)


def with_intervals(data: pd.DataFrame, column: str) -> pd.Series:
    """The ratios in a column, each with its interval if it has one."""
    texts = data[column].map(wording.ratio)
    if not {"low", "high"} <= set(data):
        return texts
    ends = data[["low", "high"]].map(wording.ratio)
    return texts.where(data["low"].isna(), texts + " (" + ends["low"] + " to " + ends["high"] + ")")
