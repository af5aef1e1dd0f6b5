"""A trace without GPU events gives no time to compare, so it counts as a broken run."""

import pandas as pd

from analysis.model.labels import Labelled
from analysis.model.links import NO_GPU_EVENTS
from analysis.model.logs import Logs


def with_empty_traces(failures: Labelled, candidate: Logs) -> Labelled:
    """The broken cases, and one that fails any gate for each such trace among the candidate's files."""
    files = list(dict.fromkeys(note.source for note in candidate.notes if NO_GPU_EVENTS in note.message))
    if not files:
        return failures
    data = pd.DataFrame({"side": "candidate", "reason": "no GPU events", "fails_gate": True}, range(len(files)))
    broken = Labelled(pd.DataFrame({"file": files}), data)
    return Labelled.stack([failures, broken]) if len(failures) else broken
