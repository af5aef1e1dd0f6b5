"""A profile whose GPU time is missing, or short of some launches, would look faster. So it counts as a broken run."""

from collections.abc import Sequence

import pandas as pd

from analysis.model.labels import Labelled
from analysis.model.links import NO_GPU_EVENTS, UNTIMED_EVENTS, UNTIMED_RESULTS
from analysis.model.logs import Logs


def with_incomplete_profiles(failures: Labelled, pair: Sequence[Logs]) -> Labelled:
    """The broken cases, and one that fails any gate for each such file of the candidate's.

    Untimed launches count only if the baseline has none, since both totals may lack the same ones.
    """
    baseline, candidate = pair
    reasons = dict.fromkeys(_noted(candidate, NO_GPU_EVENTS), "no GPU events")
    if not _noted(baseline, UNTIMED_EVENTS, UNTIMED_RESULTS):
        reasons = dict.fromkeys(_noted(candidate, UNTIMED_EVENTS, UNTIMED_RESULTS), "untimed launches") | reasons
    if not reasons:
        return failures
    data = pd.DataFrame({"side": "candidate", "reason": list(reasons.values()), "fails_gate": True})
    broken = Labelled(pd.DataFrame({"file": list(reasons)}), data)
    return Labelled.stack([failures, broken]) if len(failures) else broken


def _noted(logs: Logs, *phrases: str) -> list[str | None]:
    """The files with a note that says one of these."""
    return [note.source for note in logs.notes if any(phrase in note.message for phrase in phrases)]
