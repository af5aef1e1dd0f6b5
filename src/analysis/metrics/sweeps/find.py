"""The sweeps in one side's logs, or across the sides of a comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from analysis.metrics.compare.sides import Side
from analysis.metrics.folders import label_files
from analysis.metrics.matching import match_cases
from analysis.metrics.metric import Metric, available_metrics
from analysis.metrics.observations import observe
from analysis.metrics.sweeps.axes import FEWEST_POINTS, Axis, amount, find_axis, with_arguments
from analysis.metrics.sweeps.winners import Lead, find_leads
from analysis.model.labels import Labelled
from analysis.model.vocabulary import is_one_of

_MOST_SIDES = 8  # lines that can be told apart; a label with more values names cases
_SPREAD = {"low": 0.1, "high": 0.9}  # quantiles of the repeats, so that one spike among many hides no lead
_THROUGHPUTS = ("output_throughput", "request_throughput", "total_throughput")
# What a user of a served model waits for, by preference.
_LATENCIES = ("e2e_median", "e2e_mean", "tpot_median", "tpot_mean", "itl_median", "ttft_median", "ttft_mean")
_TAIL_LATENCY = "ttft_p99"


@dataclass(frozen=True, eq=False)
class Sweep:
    """The curves along `label` for one value of each of the other `labels`.

    `points` have a `side`, an `x` as `spelled`, a `value` within `low` and `high`, and each of the `latencies`.
    """

    label: str
    moves_with: tuple[str, ...]
    are_equal: bool  # whether those have the same values as `label`
    labels: dict[str, str]
    metric: Metric
    latencies: tuple[str, ...]
    points: pd.DataFrame

    @cached_property
    def winners(self) -> list[Lead]:
        """In order along the axis."""
        return find_leads(self.points, self.metric.higher_is_better)

    @cached_property
    def is_contest(self) -> bool:
        """Whether two sides ran at the same place."""
        return bool(self.points["x"].duplicated().any())

    def places_won(self) -> pd.Series:
        """By side, how many places lie within its leads."""
        places = self.points["x"].drop_duplicates()
        counts = pd.Series([places.between(lead.first, lead.last).sum() for lead in self.winners])
        return counts.groupby([lead.side for lead in self.winners]).sum()


def find_sweeps(sides: Sequence[Side], metric: Metric, labels: pd.DataFrame) -> tuple[Sweep, ...]:
    """A sweep for each panel, if the cases with these `labels` vary along a number. One side may hold several."""
    if metric.of_profiles or not find_axis(with_arguments(Labelled(labels, labels[[]])).labels):
        return ()
    cases, latencies = _cases(sides, metric), _latencies(sides, metric)
    for latency in latencies:
        cases = _joined(cases, _cases(sides, Metric(latency, "s")), latency)
    cases = with_arguments(cases)
    axis = find_axis(cases.labels)
    if not axis:
        return ()
    others = [label for label in cases.varying_labels() if label not in (axis.label, *axis.moves_with)]
    if len(sides) == 1 and (side_label := _side_label(cases.labels[others])):
        cases, others = cases.with_data(side=cases.labels[side_label]), [n for n in others if n != side_label]
    return tuple(_panels(cases, axis, others, metric, latencies))


def _cases(sides: Sequence[Side], metric: Metric) -> Labelled:
    """A row for each case and side. Zero means that a side cannot run a case."""
    observed, _ = label_files([observe(side.logs, metric) for side in sides], sides[0].logs.files_are_cases)
    matched = match_cases(observed)
    repeats = matched.repeats[matched.repeats["value"] > 0].groupby(["case", "side"])["value"]
    data = pd.DataFrame({"value": repeats.median(), **{end: repeats.quantile(at) for end, at in _SPREAD.items()}})
    data = data.reset_index()
    labels = matched.labels.loc[data.pop("case")].reset_index(drop=True)
    return Labelled(labels, data.assign(side=data["side"].map(lambda number: sides[number].name)))


def _latencies(sides: Sequence[Side], metric: Metric) -> tuple[str, ...]:
    """For a served model's throughput: a typical latency and a tail, of those that all sides have."""
    if metric.name not in _THROUGHPUTS:
        return ()
    shared = set.intersection(*({each.name for each in available_metrics(side.logs)} for side in sides))
    typical = [name for name in _LATENCIES if name in shared][:1]
    return (*typical, *shared & {_TAIL_LATENCY})


def _joined(cases: Labelled, other: Labelled, name: str) -> Labelled:
    def keys(rows: Labelled) -> list[tuple[str, ...]]:
        labels = rows.labels.reindex(columns=cases.labels.columns, fill_value="")
        return list(zip(rows.data["side"], *(labels[label] for label in labels), strict=True))

    values = dict(zip(keys(other), other.data["value"], strict=True))
    return cases.with_data(**{name: [values.get(key, float("nan")) for key in keys(cases)]})


def _side_label(labels: pd.DataFrame) -> str | None:
    """One that is named like rivals, or else the only one that holds words and does not name different work."""
    labels = labels[[label for label in labels if not _are_phases(labels[label])]]
    named = [label for label in labels if is_one_of(label, "side")]
    if named:
        return min(named, key=lambda label: label == "series")  # beside another, columns are parts of the work
    texts = [label for label in labels if pd.to_numeric(labels[label], errors="coerce").isna().all()]
    rivals = [label for label in texts if not is_one_of(label, "work") and labels[label].nunique() <= _MOST_SIDES]
    return rivals[0] if len(rivals) == 1 else None


def _are_phases(values: pd.Series) -> bool:
    """A forward pass is no rival of a backward one."""
    return all(is_one_of(value, "phase") for value in values.unique())


def _panels(
    cases: Labelled, axis: Axis, others: list[str], metric: Metric, latencies: tuple[str, ...]
) -> Iterator[Sweep]:
    placed = cases.with_data(x=axis.numbers, spelled=cases.labels[axis.label]).rows(axis.numbers.notna())
    are_equal = all(placed.labels[other].equals(placed.labels[axis.label]) for other in axis.moves_with)
    panels = placed.only_labels(others)
    points = panels.data.assign(panel=panels.case_numbers(), rank=pd.factorize(panels.data["side"])[0])
    points = points[points.groupby("panel")["x"].transform("nunique") >= FEWEST_POINTS].sort_values(["rank", "x"])
    values = panels.labels.to_dict("index")
    found = [(values.get(own.index[0], {}), own) for _, own in points.drop(columns="rank").groupby("panel")]
    for labels, own in _numbers_in_order(found):
        shown = {label: value for label, value in labels.items() if value}
        yield Sweep(axis.label, tuple(axis.moves_with), are_equal, shown, metric, latencies, own)


def _numbers_in_order(panels: list[tuple[dict[str, str], pd.DataFrame]]) -> list[tuple[dict[str, str], pd.DataFrame]]:
    """Numbers sort as numbers, and words stay in the order in which they came."""
    firsts: dict[tuple[str, str], int] = {}

    def key(panel: tuple[dict[str, str], pd.DataFrame]) -> list[tuple[bool, float]]:
        amounts = ((amount(value), firsts.setdefault((label, value), len(firsts))) for label, value in panel[0].items())
        return [(True, first) if pd.isna(number) else (False, number) for number, first in amounts]

    return sorted(panels, key=key)
