"""A sample is one measured value of one case. Readers also record a case's failures and settings."""

from enum import StrEnum, auto
from typing import Any, NamedTuple, Self

import msgspec
from numpy.typing import NDArray


class Statistic(StrEnum):
    """What a value is of its case's measurements. A tool may print others, such as `p99`, which stay plain text."""

    SAMPLE = auto()  # a single measurement
    MEDIAN = auto()
    MEAN = auto()
    MIN = auto()
    MAX = auto()
    STDDEV = auto()
    ONCE = auto()  # a single measurement that includes compilation


STATISTICS = ("median", "mean", "min")  # those that a user may choose to stand for the samples of a run


class CaseRow(msgspec.Struct, frozen=True, gc=False):
    """A record about one case. There may be millions, and a Struct is several times quicker to make than a tuple."""

    labels: dict[str, str]

    def with_labels(self, labels: dict[str, str]) -> Self:
        """Return a copy that has these labels instead."""
        return msgspec.structs.replace(self, labels=labels)


class Sample(CaseRow, frozen=True):
    """One value of one case, in seconds or bytes where it is a time or a size.

    In a file that holds several runs, `run` tells them apart: by a run column's value, or by a count of headers.
    """

    metric: str
    value: float
    unit: str
    statistic: str
    source: str
    line: int
    run: str = ""


class SampleColumns(NamedTuple):
    """Many samples, with an array for each of their `labels`, and in `data` for each other field of a Sample.

    `metrics` has each pair of metric and unit once, in order of appearance.
    """

    labels: dict[str, NDArray[Any]]
    data: dict[str, NDArray[Any]]
    metrics: list[tuple[str, str]]


class Failure(CaseRow, frozen=True):
    """A `count` of a case's attempts that the log records as broken. With no `metric`, it holds for every metric."""

    metric: str
    reason: str
    count: float
    source: str
    line: int


class Setting(CaseRow, frozen=True):
    """A number that describes a case's workload and is no speed, such as its number of input tokens."""

    name: str
    value: float
    source: str
    line: int


class Spread(NamedTuple):
    """The rounds behind a printed value, and their standard deviation as a share of their mean. Either may be NaN."""

    source: str
    line: int
    value: float
    rounds: float
    spread: float


class UnreadTiming(NamedTuple):
    """A timing that a log holds beside its cases. Its `cost` is a time, or a rate's inverse.

    If it is a total for an amount of `work`, a rise matters only as a share of the `whole` time of that work.
    """

    name: str
    cost: float
    whole: float = 0
    work: float = 1
