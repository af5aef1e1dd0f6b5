"""A history's series as plots: the worst one large, and all of them small."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.history.changes import STANDS
from analysis.metrics.history.overview import TOO_FEW, levels_of
from analysis.model.wording import count, quantity
from analysis.present.blocks import Block, Text
from analysis.present.history_charts import Gallery, Levels
from analysis.present.views.histories.events import largest_first, standing_first
from analysis.results.history import History
from analysis.results.history_checks import change_words

_MOST_PLOTS = 1500  # about 2 MB of a page


def worst_series(result: History) -> Levels:
    """The series that the headline names."""
    steps, scores = result.steps, result.scores.data
    case = scores.index[0]
    if len(steps) and not (steps["status"] == STANDS).any():
        case = largest_first(steps)["case"].iloc[0]
    metric, points = result.metrics[scores.at[case, "number"]], _points(result, pd.Index([case]))
    title = f"{scores.at[case, 'name']}: {_captions(result, pd.Index([case]))[0]}"
    levels = levels_of(result.scores.data.loc[[case]], steps, points)
    about = {"quantity": metric.name.replace("_", " "), "unit": metric.unit}
    return Levels(title, points, levels=levels, runs=result.timeline["short"], **about)


def gallery(result: History) -> Iterator[Block]:
    """A small plot of each series, worst first."""
    scores = result.scores.data
    cards = scores[scores["runs"] > 1].head(_MOST_PLOTS)
    if cards.empty:
        return
    points = _points(result, cards.index)
    title = "Each series, worst first. A level is orange after a change for the worse, blue for the better."
    yield Gallery(
        title,
        points,
        cards=cards[["name", "state", "unit"]].assign(caption=_captions(result, cards.index)),
        levels=levels_of(cards, result.steps, points),
        runs=result.timeline["short"],
    )
    if len(cards) == _MOST_PLOTS < len(scores):
        yield Text(f"The worst {_MOST_PLOTS:,} of {len(scores):,} series are drawn. --filter picks others.", "aside")


def _points(result: History, cases: pd.Index) -> pd.DataFrame:
    tracked = result.tracked
    rows = pd.concat([table[table["case"].isin(cases)] for table in (tracked.points, tracked.failures)])
    rows = rows.sort_values(["case", "side"], ignore_index=True).rename(columns={"side": "run"})
    rows["after_gap"] = rows["value"].isna().shift(fill_value=False)
    return rows.dropna(subset="value")[["case", "run", "value", "after_gap"]]


def _captions(result: History, cases: pd.Index) -> list[str]:
    """Each series' largest standing regression, or else its largest change."""
    steps = standing_first(result.steps)
    main = {change.case: change for change in steps.drop_duplicates("case").itertuples()}
    captions = []
    for series in result.scores.data.loc[cases].itertuples():
        metric, change = result.metrics[series.number], main.get(series.Index)
        latest = quantity(series.latest, metric.unit)
        if change is None:
            captions.append(
                f"{count(series.runs, 'run')}, too few to judge" if series.state == TOO_FEW else f"steady at {latest}"
            )
            continue
        status = f" ({change.status})" if change.status else ""
        others = f" and {count(series.changes - 1, 'other change')}" if series.changes > 1 else ""
        run = result.timeline.at[change.run, "short"]
        captions.append(f"{change_words(change.speedup, metric)} at {run}{status}{others}; now {latest}")
    return captions
