"""A history as blocks: the gate, what still stands, each event, and then every series."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from analysis.metrics.history.changes import STANDS
from analysis.metrics.history.overview import REGRESSED, TOO_FEW
from analysis.model.labels import Labelled
from analysis.model.wording import count, listing, quantity
from analysis.present.blocks import Block, Table, Text
from analysis.present.history_charts import Events
from analysis.present.views.histories import events as history_events
from analysis.present.views.histories import plots as history_plots
from analysis.present.views.notes import cautions
from analysis.results.gate import Gate
from analysis.results.history import History

_MOST_REASONS = 10


def answer(result: History) -> Iterator[Block]:
    """The gate, the headline with its doubts, the order of the runs, and the worst series."""
    if result.gate:
        yield _gate(result.gate, result.recent)
    yield Text(_headline(result), "lead")
    yield from (Text(note.message, "caution") for note in result.exclusions)
    yield from cautions((), result.notes)
    first, last = (history_events.run_with_date(result, run) for run in (0, len(result.timeline) - 1))
    yield Text(f"Runs are ordered by {result.order}, from {first} to {last}.", "aside")
    if len(result.tracked.points):
        yield history_plots.worst_series(result)


def findings(result: History, top: int) -> Iterator[Block]:
    """The events that matter most: those whose regressions stand, then the largest."""
    if result.moves.empty:
        return
    yield Text("What changed when", "heading")
    events = history_events.worst_first(result.moves)
    yield from (history_events.event_text(result, event) for event in events.head(top).itertuples())
    if len(events) > top:
        standing = events["standing"].iloc[top:].sum()
        whose = f", with {count(standing, 'standing regression')}" if standing else ""
        yield Text(f"The tables have {count(len(events) - top, 'more event')}{whose}.", "aside")


def evidence(result: History, top: int, brief: bool = False) -> Iterator[Block]:
    """The events, the changes and the series."""
    if len(result.moves) > 1:
        yield Text("Events", "heading")
        yield _overview(result)
        yield _event_table(result, top)
    if len(result.steps):
        yield Text("Changes", "heading")
        yield _change_table(result, top)
    if not brief:
        yield from history_events.cause_tables(result, top)
    if len(result.groups):
        yield Table(
            "groups", result.groups, "By group, with the mean speedup from first level to latest.", max(top, 30)
        )
    if not brief:
        yield Text("Series", "heading")
        yield from history_plots.gallery(result)
    if not brief or result.steps.empty:
        yield _series_table(result, top)


def _gate(gate: Gate, recent: int) -> Text:
    gaps = f" It could not check {gate.unchecked:,} series with too few runs." if gate.unchecked else ""
    if gate.failed:
        return Text(f"{listing(gate.reasons, _MOST_REASONS)}.{gaps}", "caution", "The gate fails.")
    limit = "its threshold" if gate.limits.thresholds else f"{gate.limits.percent:g}%"
    text = f"No series stepped to more than {limit} slower within its last {count(recent, 'run')}.{gaps}"
    return Text(text, title="The gate passes.")


def _headline(result: History) -> str:
    scores, steps, runs = result.scores.data, result.steps, count(len(result.timeline), "run")
    judged = (scores["state"] != TOO_FEW).sum()
    if not judged:
        return f"No series has enough values in these {runs} to tell a change from noise."
    if steps.empty:
        kept = "the series kept its level" if judged == 1 else f"none of {judged:,} series changed level"
        return f"Over {runs}, {kept}."
    who = f"{steps['case'].nunique():,} of {judged:,} series" if judged > 1 else "The series"
    start = f"{who} changed level, at {len(result.moves):,} of {runs}."
    standing = steps[steps["status"] == STANDS]
    if standing.empty:
        return (
            f"{start} No regression stands. The largest change: {history_events.change_text(result, _largest(steps))}."
        )
    regressed = (scores["state"] == REGRESSED).sum()
    change, series = _largest(standing[standing["case"] == scores.index[0]]), scores.iloc[0]
    worst = history_events.change_text(result, change)
    if series["latest"] != change.after:
        worst += f", and is now at {quantity(series['latest'], series['unit'])}"
    if len(standing) == 1:
        return f"{start} One regression still stands: {worst}."
    return f"{start} {len(standing):,} regressions still stand, in {regressed:,} series. The worst: {worst}."


def _largest(steps: pd.DataFrame) -> Any:
    return next(history_events.largest_first(steps).itertuples())


def _overview(result: History) -> Events:
    moves = result.moves
    changed = moves["slower"] + moves["faster"]
    busiest = result.timeline.loc[moves.loc[changed == changed.max(), "run"], "short"]
    title = f"The most series changed at {listing(busiest, 2)}: {changed.max():,}"
    if len(busiest) == len(moves):
        title = f"{changed.max():,} series changed at each of {len(moves):,} runs"
    return Events(title, moves[["run", "slower", "faster"]], runs=result.timeline["short"])


def _event_table(result: History, top: int) -> Table:
    events = history_events.worst_first(result.moves)
    table = result.named(events, "short").assign(
        bisect=[history_events.span(result, each) for each in events.itertuples()]
    )
    columns = ["run", "slower", "faster", "standing", "worst", "best", "bisect"]
    if table["machine"].any():
        columns.append("machine")
    caption = "The series that changed at each run, and their speedups; first the runs whose regressions stand."
    return Table("events", table, caption, top, columns)


def _change_table(result: History, top: int) -> Table:
    steps = history_events.standing_first(result.steps)
    owners = result.scores.data.loc[steps["case"]].set_axis(steps.index)
    table = result.named(steps, "short").assign(series=owners["name"], metric=owners["metric"], unit=owners["unit"])
    shown = ["series", "run", "speedup", "status", "before", "after"]
    if table["fails_gate"].any():
        shown.append("fails_gate")
    table = table[list(dict.fromkeys([*shown, "metric", "unit", "previous_run", "date", "verdict", "good", "bad"]))]
    caption = "Each change of level, standing regressions first. A speedup above 1 is better."
    return _with_units(Table("changes", table, caption, top, shown), ["before", "after"])


def _series_table(result: History, top: int) -> Table:
    scores = result.scores
    table = Labelled(scores.labels, scores.data.rename(columns={"name": "series"}).drop(columns="number")).flat()
    shown = ["series", "state", "speedup", "first", "latest", "changes", "runs"]
    caption = "Each series' first and latest level, worst first."
    return _with_units(Table("series", table, caption, top, shown), ["first", "latest"])


def _with_units(table: Table, values: list[str]) -> Table:
    """A column of numbers has one format, so where units are mixed, one of text is shown in place of these."""
    frame, units = table.frame, table.frame["unit"].unique()
    if len(units) == 1:
        return replace(table, formats=dict.fromkeys(values, partial(quantity, unit=units[0])))
    texts = [_levels(*row) for row in frame[[*values, "unit"]].itertuples(index=False)]
    shown = [column for column in table.columns or () if column not in values]
    return replace(table, frame=frame.assign(levels=texts), columns=[*shown, "levels"])


def _levels(before: float, after: float, unit: str) -> str:
    return " to ".join(dict.fromkeys(quantity(value, unit) for value in (before, after) if pd.notna(value)))
