"""How near work comes to the hardware's limits, and which limit holds it."""

import numpy as np
import pandas as pd

# A call whose work could be over this soon, and that is this far from the roof, mostly waits to start and to drain.
_TINY_WORK_S = 2e-6
_FAR_FROM_THE_ROOF = 0.25
# As in Nsight Compute's own rule: with both throughputs under the first, latency holds a kernel back.
_BUSY_UNIT = 0.6
_SATURATED_UNIT = 0.8


def placed(shapes: pd.DataFrame) -> pd.DataFrame:
    """Add the achieved rates, the `intensity` in FLOPs a byte, the `peak_share` of the roofline, and the `bound`."""
    time = shapes["gpu_time_s"].astype(float).where(shapes["gpu_time_s"] > 0)
    compute, memory = shapes["compute_limit_s"].astype(float), shapes["memory_limit_s"].astype(float)
    least = np.maximum(compute, memory)
    is_tiny = (least < _TINY_WORK_S * shapes["calls"]) & (least < _FAR_FROM_THE_ROOF * time)
    return shapes.assign(
        flops_rate=shapes["flops"] / time,
        bytes_rate=shapes["bytes"] / time,
        intensity=shapes["flops"] / shapes["bytes"],
        peak_share=least / time,
        bound=_first({"latency": is_tiny, "compute": compute >= memory, "memory": compute < memory}),
    )


def roofs(shapes: pd.DataFrame) -> tuple[list[float], float]:
    """The peak FLOP/s of each precision among some placed shapes, and the peak bytes a second; NaN if unknown."""
    known = shapes.dropna(subset="peak_share")
    largest_first = (known["flops"] / known["compute_limit_s"]).round(-9).unique()
    return sorted(largest_first[:2]), (known["bytes"] / known["memory_limit_s"]).median()


def with_bound(counters: pd.DataFrame) -> pd.DataFrame:
    """Add each kernel's `bound`. One throughput alone settles it only if it is near its peak."""
    compute, memory = counters["compute_share"].astype(float), counters["memory_share"].astype(float)
    bounds = {
        "latency": (compute < _BUSY_UNIT) & (memory < _BUSY_UNIT),
        "compute": (compute >= memory) | (memory.isna() & (compute >= _SATURATED_UNIT)),
        "memory": (memory > compute) | (compute.isna() & (memory >= _SATURATED_UNIT)),
    }
    return counters.assign(bound=_first(bounds))


def _first(conditions: dict[str, pd.Series]) -> np.ndarray:
    """For each row, the first name whose condition holds, or None."""
    return np.select(list(conditions.values()), np.array(list(conditions), object), None)  # type: ignore[call-overload]
