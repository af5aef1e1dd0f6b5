"""A total is never pooled with its own parts."""

import math
import re

import pandas as pd

_TOTAL = re.compile(r"(grand |sub)?total([ _]?(time|latency|duration))?:?( \(.*\))?|overall|geomean", re.IGNORECASE)
_MAYBE_TOTAL = re.compile(r"(sum|all|mean|avg|average):?", re.IGNORECASE)  # or an operation that was timed
_SUM_ROUNDING = 0.005


def poolable(labels: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Which cases a summary may count. Of rows, it is the parts; of whole tables, the total one."""
    pooled = pd.Series(True, index=labels.index)
    for label, names in labels.items():
        is_total = _totals(names, values)
        if is_total.any() and not is_total.all():
            pooled &= is_total if label == "table" else ~is_total
    return pooled


def _totals(names: pd.Series, values: pd.Series) -> pd.Series:
    distinct = names.unique()
    is_total = names.isin([name for name in distinct if _TOTAL.fullmatch(name)])
    suspects = [name for name in distinct if _MAYBE_TOTAL.fullmatch(name)]
    parts = values[~is_total & ~names.isin(suspects)]
    return is_total | names.isin([name for name in suspects if _sums_up(values[names == name], parts)])


def _sums_up(rows: pd.Series, parts: pd.Series) -> bool:
    if len(parts) <= len(rows):
        return False
    return any(math.isclose(rows.agg(how), parts.agg(how), rel_tol=_SUM_ROUNDING) for how in ("sum", "mean"))
