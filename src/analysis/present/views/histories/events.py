"""The events of a history in words: what changed at a run, what to bisect, and in profiles, why."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis.metrics.history.changes import STANDS
from analysis.metrics.profiles.attribution import notable_parts
from analysis.metrics.profiles.changes import Explanation
from analysis.model.wording import count, quantity, signed_duration
from analysis.present.blocks import Block, Table, Text
from analysis.present.views.comparisons.causes import KERNEL_COLUMNS
from analysis.results.history import History
from analysis.results.history_checks import change_words

_NAMED = 3  # series, kernels or operators in a sentence
_MOST_CAUSE_TABLES = 4


def largest_first(steps: pd.DataFrame) -> pd.DataFrame:
    """Changes by their size, whichever way they went."""
    return steps.sort_values("speedup", key=lambda own: np.minimum(own, 1 / own), kind="stable")


def standing_first(steps: pd.DataFrame) -> pd.DataFrame:
    """The regressions that stand, and then the other changes, each by their size."""
    return largest_first(steps).sort_values("status", key=lambda own: own != STANDS, kind="stable")


def worst_first(events: pd.DataFrame) -> pd.DataFrame:
    """Those with a regression that stands, by their worst; then the others by their largest change."""
    stands = events["standing"] > 0
    size = events["worst"].where(stands, np.minimum(events["worst"], 1 / events["best"]))
    return events.iloc[np.lexsort([size, ~stands])]


def run_with_date(result: History, run: int) -> str:
    """`1a2b3c4d (2026-01-31)`, or the name alone if that says the date or there is none."""
    name, day = result.timeline.at[run, "short"], result.timeline.at[run, "date"][:10]
    return name if day in name else f"{name} ({day})"


def change_text(result: History, change: Any, with_run: bool = True) -> str:
    """`decode got 30.0% slower at 1a2b3c4d, from 1.000 ms to 1.300 ms`."""
    name, number = result.scores.data.loc[change.case, ["name", "number"]]
    metric = result.metrics[number]
    verb, place = ("drifted", "around") if change.gradual else ("got", "at")
    when = f" {place} {run_with_date(result, change.run)}" if with_run else ""
    levels = f"from {quantity(change.before, metric.unit)} to {quantity(change.after, metric.unit)}"
    return f"{name} {verb} {change_words(change.speedup, metric)}{when}, {levels}"


def span(result: History, event: Any) -> str:
    """The runs between which an event's cause came, as git writes a range."""
    return "..".join(result.timeline.loc[[event.good, event.bad], "short"])


def event_text(result: History, event: Any) -> Text:
    """An event's largest changes, their cause, and where to look."""
    steps = standing_first(result.steps[result.steps["run"] == event.run])
    texts = [
        change_text(result, change, with_run=False) + (f" ({change.status})" if change.status else "")
        for change in steps.head(_NAMED).itertuples()
    ]
    if len(steps) > _NAMED:
        texts.append(f"and {len(steps) - _NAMED:,} more")
    sentences = [
        f"{'; '.join(texts)}.",
        *_causes(result.causes.get(event.run, Explanation())),
        _next_step(result, event),
    ]
    counts = ", ".join(f"{own:,} {word}" for own, word in ((event.slower, "worse"), (event.faster, "better")) if own)
    return Text(" ".join(sentences), title=f"{run_with_date(result, event.run)}: {counts}.")


def cause_tables(result: History, top: int) -> Iterator[Block]:
    """For the worst events in profiles, each kernel's time before and after."""
    runs = [run for run in worst_first(result.moves)["run"] if run in result.causes][:_MOST_CAUSE_TABLES]
    names = {column: column.replace("baseline", "before").replace("candidate", "after") for column in KERNEL_COLUMNS}
    for number, run in enumerate(runs, start=1):
        caption = f"Kernels in the median runs before and after {run_with_date(result, run)}, largest changes first."
        kernels = result.causes[run].kernels.rename(columns=names)
        yield Table(f"kernels-{number}", kernels, caption, min(top, 5), list(names.values()))


def _causes(explanation: Explanation) -> Iterator[str]:
    for noun, parts, by in (
        ("operators", explanation.operators, "name"),
        ("kernels", explanation.kernels, "short_name"),
    ):
        if len(parts) and len(deltas := notable_parts(parts, by).head(_NAMED)):
            changes = ", ".join(f"{name} ({signed_duration(delta)})" for name, delta in deltas.items())
            yield f"The {noun} that changed most: {changes}."


def _next_step(result: History, event: Any) -> str:
    good, bad = result.timeline.loc[[event.good, event.bad], "commit"]
    if event.machine:
        return f"Nearly all series moved together, so suspect the machine before the code in {span(result, event)}."
    if event.gradual:
        return "A slope fits as well as a step, so no single commit may be to blame."
    if good and good == bad:
        return "The commit is the same before and after, so look at uncommitted changes, dependencies and the machine."
    runs = f", which spans {count(event.bad - event.good, 'run')}" if event.bad - event.good > 1 else ""
    return f"{'Bisect' if good and bad else 'The cause is in'} {span(result, event)}{runs}."
