"""Set a ratio of single runs beside the spread of the rounds inside them, where the logs print it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.metrics.compare.gaps import BASELINE, CANDIDATE
from analysis.model.columns import ROLES
from analysis.model.logs import Logs

_KEY = ["source", "line", "value"]


def printed_noise(cases: pd.DataFrame, repeats: pd.DataFrame, pair: Sequence[Logs]) -> pd.DataFrame:
    """Each side's rounds and spread, and whether the sides are no further apart than their combined spread.

    Rounds share one process and its machine state, so this is no test: it changes no verdict and no gate.
    """
    noise = pd.DataFrame(index=cases.index)
    for role, side in (("baseline", BASELINE), ("candidate", CANDIDATE)):
        own = _of_side(repeats[repeats["side"] == side], pair[side].spreads)
        noise[[f"{role}_rounds", f"{role}_spread"]] = own.reindex(cases.index)
    combined = np.hypot(*(cases[role] * noise[f"{role}_spread"] for role in ROLES))
    is_within = (cases["baseline"] - cases["candidate"]).abs() <= combined
    return noise.assign(within_noise=is_within.astype("boolean").mask(combined.isna()))


def _of_side(repeats: pd.DataFrame, spreads: pd.DataFrame) -> pd.DataFrame:
    if spreads.empty or repeats.empty:
        return pd.DataFrame(columns=["rounds", "spread"], dtype=float)
    # In JSON on one line, two cases with one value cannot be told apart.
    known = spreads.drop_duplicates().drop_duplicates(_KEY, keep=False)
    return repeats.merge(known, on=_KEY).groupby("case")[["rounds", "spread"]].median()
