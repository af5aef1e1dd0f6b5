"""The charts of linked traces. Like those of `charts`, they are descriptions."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from analysis.present.charts import Chart


@dataclass(frozen=True)
class Steps(Chart):
    """Each step's `gpu_time_s` and `elapsed_s`, in order. Those with a `remark` are marked."""

    noun = "Column chart of steps"


@dataclass(frozen=True)
class Roofline(Chart):
    """A dot for each `label` at its `intensity` and `flops_rate`, sized by `share`, under the peaks that are known."""

    noun = "Roofline plot"
    _: KW_ONLY
    peak_flops: Sequence[float]
    peak_bytes: float
