"""Find the label that cases vary along, and the labels that move with it."""

import math
import re
from typing import NamedTuple

import pandas as pd

from analysis.model.labels import Labelled
from analysis.model.vocabulary import is_one_of, mentions

FEWEST_POINTS = 3  # two make no curve
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d{1,18})?(?:e[+-]?\d\d?)?) ?(?:([kmgt])(i?)b?|b)?", re.IGNORECASE)
# The last number among a name's arguments: BM_sort/1024, Encode/size=64-8, test_fft[256].
_ARGUMENT = re.compile(r"(?P<start>.*[/\[,](?:(?P<key>[A-Za-z_]\w*)[=:])?)(?P<number>\d+[kKMG]?)(?P<end>[-/\],].*|)")
_MOSTLY = 0.5  # of the cases


class Axis(NamedTuple):
    """A label, each case's number along it (unknown where it has none), and the labels that move with it."""

    label: str
    numbers: pd.Series
    moves_with: list[str]


def with_arguments(cases: Labelled) -> Labelled:
    """Harnesses write a size into a benchmark's name. Where no label holds numbers, it becomes one."""
    if "name" not in cases.labels or any(_numbers(label, cases.labels) is not None for label in cases.labels):
        return cases
    parts = cases.labels["name"].str.extract(rf"^{_ARGUMENT.pattern}$")
    if parts["number"].notna().mean() <= _MOSTLY:
        return cases
    keys = parts["key"].dropna().unique()
    names = (parts["start"] + "*" + parts["end"]).str.removesuffix("/*").fillna(cases.labels["name"])
    renamed = Labelled(cases.labels.assign(name=names), cases.data)
    return renamed.with_label(keys[0] if len(keys) == 1 else "argument", parts["number"].fillna(""))


def find_axis(labels: pd.DataFrame) -> Axis | None:
    """The numeric label that draws the longest curves, if any draws curves for most cases."""
    numeric = {label: numbers for label in labels if (numbers := _numbers(label, labels)) is not None}
    axes = [Axis(label, numbers, _moving_with(label, labels, numeric)) for label, numbers in numeric.items()]
    lengths = [_curve_length(axis, labels) for axis in axes]
    if max(lengths, default=0) < FEWEST_POINTS:
        return None
    return axes[lengths.index(max(lengths))]


def _numbers(label: str, labels: pd.DataFrame) -> pd.Series | None:
    if is_one_of(label, "not_swept", "identifier", "moment", "commit") or mentions(label, "about_a_run"):
        return None
    texts = [text for text in labels[label].unique() if text]
    numbers = pd.Series([amount(text) for text in texts], index=texts, dtype=float).dropna()
    if numbers.nunique() < FEWEST_POINTS or len(numbers) < len(texts) - 1:  # one may be `total` or `auto`
        return None
    return labels[label].map(numbers).astype(float)


def amount(text: str) -> float:
    """The number in `1024`, `1e6`, `4k` or `16 MiB`; unknown for other text."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        return math.nan
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    return float(match[1]) * (1024 if match[3] else 1000) ** power


def _moving_with(label: str, labels: pd.DataFrame, numeric: dict[str, pd.Series]) -> list[str]:
    """Those that this one's value decides, and that only rise or only fall with it if they are numbers."""
    along, moving = numeric[label], []
    for other in labels.columns.drop(label):
        pairs = pd.DataFrame({"along": along, "other": numeric.get(other, labels[other])})[along.notna()]
        pairs = pairs.drop_duplicates().sort_values("along")
        values = pairs["other"]
        is_steady = other not in numeric or values.is_monotonic_increasing or values.is_monotonic_decreasing
        is_a_name = other not in numeric and mentions(other, "name") and values.is_unique
        if pairs["along"].is_unique and values.nunique() > 1 and is_steady and not is_a_name:
            moving.append(other)
    return moving


def _curve_length(axis: Axis, labels: pd.DataFrame) -> float:
    """The points on the curve of a typical case."""
    others = Labelled(labels.drop(columns=[axis.label, *axis.moves_with]), labels[[]])
    return axis.numbers.groupby(others.case_numbers()).transform("nunique").median()
