"""The regression gate."""

import pandas as pd

ROSE_FROM_ZERO = "rose from zero"  # it has no ratio, but fails any gate
_ROUNDING = 1e-9  # a case exactly at the threshold passes


def fails(cases: pd.DataFrame, best_speedup: pd.Series, percent: float | None) -> pd.Series:
    """Which cases are surely over `percent` slower. `best_speedup` is that of the candidate's luckiest pair of runs."""
    if percent is None:
        return pd.Series(False, index=cases.index)
    limit = 1 + percent / 100 + _ROUNDING
    return (1 / cases["speedup"] > limit) & ((cases["verdict"] == "slower") | (1 / best_speedup > limit))


def slowdown(speedup: float) -> float:
    """How much slower, as a share of the baseline."""
    return 1 / speedup - 1
