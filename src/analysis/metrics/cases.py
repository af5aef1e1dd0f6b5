"""The cases of one side, each with one value."""

from collections.abc import Sequence

from analysis.metrics.pooling import poolable
from analysis.model.labels import Labelled, find_label

_PREFERENCE = {"sample": 0, "median": 1, "mean": 2, "min": 3, "once": 4, "stddev": 6}
_OTHER_STATISTIC = 5


def best_repeats(observed: Labelled) -> Labelled:
    """The runs that worked, on the best statistic that each `case` has."""
    rows = observed.rows(observed.data["failure"] == "")
    case = rows.case_numbers()
    preference = rows.data["statistic"].map(_PREFERENCE).fillna(_OTHER_STATISTIC)
    return rows.with_data(case=case, side=0).rows(preference == preference.groupby(case).transform("min"))


def case_values(repeats: Labelled) -> Labelled:
    """Each case's `value`, which is the median of its `repeats`, and their `statistic`. It is indexed by case."""
    grouped = repeats.data.groupby("case")
    values = grouped.agg(value=("value", "median"), statistic=("statistic", "first"), repeats=("value", "size"))
    return Labelled(repeats.labels.groupby(repeats.data["case"]).first().reindex(values.index), values)


def group_values(cases: Labelled, names: Sequence[str]) -> Labelled:
    """The least, middle and most of the cases' values, for each value of these labels."""
    labels = [find_label(name, cases.labels) for name in names]
    pooled = cases.rows(poolable(cases.labels, cases.data[["value"]]))
    grouped = pooled.data["value"].groupby([pooled.labels[label] for label in labels], sort=False)
    return Labelled.from_index(grouped.agg(cases="size", least="min", middle="median", most="max"))
