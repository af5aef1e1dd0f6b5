"""The cases of a summary."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from analysis.metrics.metric import Metric
from analysis.model.labels import Labelled
from analysis.model.wording import count, quantity
from analysis.present.blocks import Block, Table, Text
from analysis.present.charts import Bars, Chart
from analysis.results.summary import Summary

_MOST_BARS = 12
_MOST_GROUPS = 30


def headline(cases: Labelled, metric: Metric) -> str:
    """How many cases there are, and their range."""
    values, names = cases.data["value"], cases.names()
    if len(cases) == 1:
        sentence = f"The logs hold one case of {metric} ({names.iloc[0]}): {quantity(values.iloc[0], metric.unit)}."
    else:
        least, most = (
            f"{quantity(values[at], metric.unit)} ({names[at]})" for at in (values.idxmin(), values.idxmax())
        )
        sentence = f"The logs hold {count(len(cases), 'case')} of {metric}, from {least} to {most}."
    return sentence if metric.unit else f"{sentence} The table states no unit."


def headline_chart(cases: Labelled, metric: Metric) -> Chart:
    """The highest cases."""
    largest = pd.DataFrame({"label": cases.names(), "value": cases.data["value"]}).nlargest(_MOST_BARS, "value")
    title = f"{largest['label'].iloc[0]} has the highest {metric}"
    if len(largest) < len(cases):
        title += f" (the {len(largest)} highest of {len(cases):,} cases)"
    return Bars(title, largest, label="label", value="value", unit=metric.unit)


def evidence(summary: Summary, metric: Metric, top: int, brief: bool) -> Iterator[Block]:
    """The groups, the cases and, on a page, every value."""
    yield Text("Measurements", "heading")
    formats = dict.fromkeys(["value", "least", "middle", "most"], partial(quantity, unit=metric.unit))
    if len(summary.groups):
        caption = "The least, median and greatest case of each group."
        yield Table("groups", summary.groups, caption, max(top, _MOST_GROUPS), formats=formats)
    cases, labels = summary.cases, summary.case_values.varying_labels() or list(summary.case_values.labels)
    if len(cases) > top:
        cases = cases.sort_values("value", ascending=False, kind="stable")
    caption = f"The {metric} of each case; repeats take their median."
    yield Table("cases", cases, caption, top, [*labels, "value", "statistic", "repeats"], formats)
    if not brief:
        columns = [*summary.measured.labels, "metric", "value", "unit", "statistic", "line"]
        yield Table("measurements", summary.measurements, "Every value as read, in seconds and bytes.", 3, columns)
