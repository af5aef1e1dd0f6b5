"""A loop is what a training or serving log repeats: steps, with a time or a rate for each."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

LOOP_FORMAT = "training log"
LOOP_LABEL = "loop"


class Batch(NamedTuple):
    """The samples or tokens in one step, as a log states them."""

    size: float = math.nan
    thing: str = ""


@dataclass(frozen=True, eq=False)
class Loop:
    """One loop of one log. Times and rates are those after warm-up, and NaN where the log does not give them.

    The `curve` has the `step`, `time_s`, `rate` and `remark` of some hundred points along the run, for a chart.
    """

    source: str
    line: int
    title: str  # the words before its counter
    counter: str  # what it counts: "step" or "epoch", or "report" if its lines have no counter
    steps: float
    step_time_s: float  # the median
    mean_step_time_s: float
    rate: float  # the median
    rate_unit: str
    mean_over_median: float  # of what a step costs
    warm_up_steps: float
    warm_up_s: float  # what those steps took beyond the median
    stalls: int
    stall_s: float  # likewise
    curve: pd.DataFrame
    timed_by: str = ""  # the field that its time comes from
    clock_step_time_s: float = math.nan  # the mean by the log's timestamps, with all that happens between steps
    batch: Batch = field(default_factory=Batch)
    steps_planned: float = math.nan  # in one epoch if it `has_epochs`, and else in all
    gpus: int = 0  # of the job, if the log states its world size
    has_epochs: bool = False
    share_done: float = math.nan  # of what was planned
    ends_log: bool = False  # nothing is printed after its last step
    text_checksum: int = 0  # of its log's lines
    labels: dict[str, str] = field(default_factory=dict)  # of its samples; only a main loop has any
