"""Find sweeps, which are cases that differ along a numeric label, and say which side leads over which range."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.analyse.case_results import SignificanceMethod, one_value_per_run, repeats_with_runs
from analysis.analyse.cases import MatchedCases, keep_shared_statistic, match_cases
from analysis.analyse.leads import Lead, best_side_at_each_point, find_winning_ranges
from analysis.analyse.metrics import Metric, available_metrics
from analysis.analyse.sides import Side
from analysis.model.labels import LabelledTable
from analysis.model.sample import Statistic
from analysis.model.vocabulary import first_listed_word, is_one_of, mentions, without_words

_FEWEST_POINTS = 3  # two make no curve
_MOST_SIDES = 8  # lines that can be told apart; a label with more values names cases
_BAND = {"low": 0.1, "high": 0.9}  # quantiles of the repeats, so that one spike among many hides no lead
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d{1,18})?(?:e[+-]?\d\d?)?) ?(?:([kmgt])(i?)b?|b)?", re.IGNORECASE)
# The last number among a name's arguments: BM_sort/1024, Encode/size=64-8, test_fft[256].
_ARGUMENT = r"^(?P<start>.*[/\[,](?:(?P<key>[A-Za-z_]\w*)[=:])?)(?P<number>\d+[kKMG]?)(?P<end>[-/\],].*|)$"
_WHOLES = ("total", "whole_time")  # word lists
_MOST_CASES = 0.5  # must have such an argument
_THROUGHPUTS = ("output_throughput", "request_throughput", "total_throughput")
# What a user of a served model waits for, by preference.
_LATENCIES = ("e2e_median", "e2e_mean", "tpot_median", "tpot_mean", "itl_median", "ttft_median", "ttft_mean")
_TAIL_LATENCY = "ttft_p99"


@dataclass(frozen=True, eq=False)
class Sweep:
    """Each side's curve along `label`, for one value of each of the other `labels`.

    `points` have a `side`, an `x` with the text that it was `spelled` as, a `value` between `low` and `high`, and a
    column for each of the `latencies`.
    """

    label: str
    moves_with: tuple[str, ...]  # the labels whose values follow from that of `label`
    are_equal: bool  # whether those have the same values as `label`
    labels: dict[str, str]
    metric: Metric
    latencies: tuple[str, ...]
    points: pd.DataFrame
    contests: pd.DataFrame  # the best point at each `x` that several sides have

    @cached_property
    def winners(self) -> list[Lead]:
        """The ranges in which one side leads, in order of `x`."""
        return find_winning_ranges(self.contests, self.points)

    @property
    def has_competing_sides(self) -> bool:
        """Whether two sides were measured at the same `x`, so that one of them could lead."""
        return len(self.contests) > 0

    @property
    def is_tested(self) -> bool:
        """Whether the two best sides have several runs at every `x`."""
        return bool(self.contests["is_tested"].all())

    def wins_by_side(self) -> pd.Series:
        """Count, for each side, the values of `x` that lie within its leads."""
        places = self.points["x"].drop_duplicates()
        counts = pd.Series([places.between(lead.first, lead.last).sum() for lead in self.winners])
        return counts.groupby([lead.side for lead in self.winners]).sum()


class _Axis(NamedTuple):
    """A numeric label, each case's number for it (NaN if it has none), and the labels whose values follow from it."""

    label: str
    numbers: pd.Series
    moves_with: list[str]


def find_sweeps(
    sides: Sequence[Side], samples: Sequence[LabelledTable], metric: Metric, labels: pd.DataFrame, statistic: Statistic
) -> tuple[Sweep, ...]:
    """Return the sweeps in these sides' `samples` of the metric, if the cases with these `labels` vary along a number.

    If there is only one side, a label that names rival implementations divides it into sides.
    """
    if metric.of_profiles or not _find_axis(_with_number_from_name(LabelledTable(labels, labels[[]])).labels):
        return ()
    matched, latencies = match_cases(samples), _shared_latency_names(sides, metric)
    repeats = _usable_repeats(matched, statistic)
    cases = _point_per_case_and_side(sides, matched.labels, repeats, statistic)
    for latency in latencies:
        other = match_cases([side.samples_of(Metric(latency, "s")) for side in sides])
        of_latency = _point_per_case_and_side(sides, other.labels, _usable_repeats(other, statistic), statistic)
        cases = cases.with_data(**{latency: cases.look_up_values_in(of_latency, "side", list(cases.labels.columns))})
    cases = _with_number_from_name(cases)
    axis = _find_axis(cases.labels)
    if not axis:
        return ()
    others = [label for label in cases.varying_labels() if label not in (axis.label, *axis.moves_with)]
    if len(sides) == 1 and (side_label := _find_label_of_competing_sides(cases.labels[others])):
        cases = cases.with_data(side=cases.labels[side_label])
        others.remove(side_label)
    cases = cases.with_data(x=axis.numbers, spelled=cases.labels[axis.label]).rows(axis.numbers.notna())
    are_equal = all(cases.labels[other].equals(cases.labels[axis.label]) for other in axis.moves_with)
    cases = cases.only_labels(others)
    points = cases.data.assign(
        panel=cases.case_numbers(), cost=cases.data["value"] ** (-1 if metric.higher_is_better else 1)
    )
    points = points[points.groupby("panel")["x"].transform("nunique") >= _FEWEST_POINTS]
    contests = points[:0].assign(margin=1.0, is_tested=False, is_clear=False)
    if points.duplicated(["panel", "x"]).any():
        logs = [side.logs for side in sides]
        runs = one_value_per_run(repeats_with_runs(matched.samples, repeats, logs))
        runs = runs[["value", "position"]].assign(point=runs.groupby(["case", "side"]).ngroup())
        contests = best_side_at_each_point(points, runs, SignificanceMethod.choose(logs, statistic))
    of_panel: dict[Hashable, pd.DataFrame] = dict(list(contests.groupby("panel")))
    none = contests[:0]
    return tuple(
        Sweep(axis.label, tuple(axis.moves_with), are_equal, named, metric, latencies, own, of_panel.get(panel, none))
        for panel, named, own in _split_into_panels(points, cases.labels)
    )


def _usable_repeats(matched: MatchedCases, statistic: Statistic) -> pd.DataFrame:
    """Return the repeats above zero. A value of zero means that the side cannot run the case."""
    repeats = keep_shared_statistic(matched.samples, statistic)
    return repeats[repeats["value"] > 0]


def _point_per_case_and_side(
    sides: Sequence[Side], labels: pd.DataFrame, repeats: pd.DataFrame, statistic: Statistic
) -> LabelledTable:
    by_point = repeats["value"].groupby(repeats["case"] * len(sides) + repeats["side"])
    band = by_point.quantile(np.array(list(_BAND.values()))).to_numpy().reshape(-1, len(_BAND))
    values = by_point.agg(statistic.value)
    cases, numbers = np.divmod(values.index.to_numpy(int), len(sides))
    data = pd.DataFrame(band, columns=list(_BAND)).assign(
        value=values.to_numpy(), side=[sides[n].name for n in numbers]
    )
    return LabelledTable(labels.loc[cases].reset_index(drop=True), data[["side", "value", *_BAND]])


def _shared_latency_names(sides: Sequence[Side], metric: Metric) -> tuple[str, ...]:
    """Return, if the metric is a served model's throughput, a typical and a tail latency that all sides have."""
    if metric.name not in _THROUGHPUTS:
        return ()
    shared = set.intersection(*({each.name for each in available_metrics(side.logs)} for side in sides))
    typical = [name for name in _LATENCIES if name in shared][:1]
    return (*typical, *shared & {_TAIL_LATENCY})


def _with_number_from_name(cases: LabelledTable) -> LabelledTable:
    """Move the number in names such as `BM_sort/1024` to a label of its own, unless some label is already numeric."""
    if "name" not in cases.labels or _numeric_labels(cases.labels):
        return cases
    parts = cases.labels["name"].str.extract(_ARGUMENT)
    if parts["number"].notna().mean() <= _MOST_CASES:
        return cases
    keys = parts["key"].dropna().unique()
    names = (parts["start"] + "*" + parts["end"]).str.removesuffix("/*").fillna(cases.labels["name"])
    renamed = LabelledTable(cases.labels.assign(name=names), cases.data)
    return renamed.with_label(keys[0] if len(keys) == 1 else "argument", parts["number"].fillna(""))


def _find_axis(labels: pd.DataFrame) -> _Axis | None:
    """Return the numeric label that gives the longest curves, if any gives curves for most cases."""
    numeric = _numeric_labels(labels)
    axes = [_Axis(label, numbers, _dependent_labels(label, labels, numeric)) for label, numbers in numeric.items()]
    lengths = [_median_curve_length(axis, labels) for axis in axes]
    if max(lengths, default=0) < _FEWEST_POINTS:
        return None
    return axes[lengths.index(max(lengths))]


def _numeric_labels(labels: pd.DataFrame) -> dict[str, pd.Series]:
    """Return each case's number for each label that could be swept."""
    numeric = {}
    for label in labels.columns:
        if is_one_of(label, "not_swept", "identifier", "moment", "commit") or mentions(label, "about_a_run"):
            continue
        texts = [text for text in labels[label].unique().tolist() if text]
        if not any(map(_AMOUNT.fullmatch, texts[:2])):
            continue
        numbers = pd.Series(list(map(_parse_amount, texts)), index=texts, dtype=float).dropna()
        if numbers.nunique() >= _FEWEST_POINTS and len(numbers) >= len(texts) - 1:  # one may be `total` or `auto`
            numeric[label] = labels[label].map(numbers).astype(float)
    return numeric


def _parse_amount(text: str) -> float:
    """Return the number in `1024`, `1e6`, `4k` or `16 MiB`, and NaN for other text."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        return math.nan
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    return float(match[1]) * math.pow(1024 if match[3] else 1000, power)


def _dependent_labels(label: str, labels: pd.DataFrame, numeric: dict[str, pd.Series]) -> list[str]:
    """Return the labels whose values follow from this one's. A numeric one must only rise, or only fall, with it."""
    along, dependent = numeric[label], []
    for other in labels.columns.drop(label):
        pairs = pd.DataFrame({"along": along, "other": numeric.get(other, labels[other])})[along.notna()]
        pairs = pairs.drop_duplicates().sort_values("along")
        values = pairs["other"]
        is_monotonic = other not in numeric or values.is_monotonic_increasing or values.is_monotonic_decreasing
        is_a_name = other not in numeric and mentions(other, "name") and values.is_unique
        if pairs["along"].is_unique and values.nunique() > 1 and is_monotonic and not is_a_name:
            dependent.append(other)
    return dependent


def _median_curve_length(axis: _Axis, labels: pd.DataFrame) -> float:
    others = LabelledTable(labels.drop(columns=[axis.label, *axis.moves_with]), labels[[]])
    return float(axis.numbers.groupby(others.case_numbers()).transform("nunique").median())


def _find_label_of_competing_sides(labels: pd.DataFrame) -> str | None:
    """Return the label that tells rivals apart: one named like `backend`, or else the only one that could.

    A label could if it holds a few words that do not name different work. A forward pass is no rival of a backward one.
    """
    names = [label for label in labels.columns if not _are_parts_of_one_job(list(labels[label].unique()))]
    if "series" in names and labels["series"].str.isdecimal().all():  # those are sizes
        names.remove("series")
    if named := [label for label in names if is_one_of(label, "side")]:
        return min(named, key=lambda label: label == "series")  # beside another, columns are parts of the work
    texts = [label for label in names if not any(map(_AMOUNT.fullmatch, labels[label].unique()))]
    rivals = [label for label in texts if not is_one_of(label, "work") and labels[label].nunique() <= _MOST_SIDES]
    return rivals[0] if len(rivals) == 1 else None


def _are_parts_of_one_job(names: list[str]) -> bool:
    """Say whether the names are of different phases or ways of timing, or one is that of the whole.

    `flash_fwd` and `naive_fwd` name the same phase, and so are rivals.
    """
    phases = {first_listed_word(name, "phase", *_WHOLES).lower() for name in names} - {""}
    bare = [without_words(name, "time") for name in names]
    has_whole = any(is_one_of(name, *_WHOLES) for name in bare) or (bool(phases) and not all(bare))
    return len(phases) > 1 or has_whole or all(not name or is_one_of(name, "phase") for name in bare)


def _split_into_panels(
    points: pd.DataFrame, labels: pd.DataFrame
) -> Iterator[tuple[Hashable, dict[str, str], pd.DataFrame]]:
    """Yield each panel with its labels and points. Numbers sort as numbers, and words stay in the order they came."""
    points = points.assign(side_number=pd.factorize(points["side"])[0])
    points = points.sort_values(["side_number", "x"]).drop(columns="side_number")
    sweeps = [
        (panel, {name: labels[name][own.index[0]] for name in labels.columns}, own)
        for panel, own in points.groupby("panel")
    ]
    first_seen: dict[tuple[str, str], int] = {}

    def position(label: str, value: str) -> tuple[bool, float]:
        number = _parse_amount(value)
        return (True, first_seen.setdefault((label, value), len(first_seen))) if math.isnan(number) else (False, number)

    for panel, named, own in sorted(sweeps, key=lambda sweep: [position(*item) for item in sweep[1].items()]):
        yield panel, {label: value for label, value in named.items() if value}, own
