"""Sweeps as blocks: who wins where, and the curves."""

from collections.abc import Iterator, Sequence
from typing import Literal

import pandas as pd

from analysis.metrics.sweeps.find import Sweep
from analysis.metrics.sweeps.winners import Lead
from analysis.model.logs import stack
from analysis.model.wording import listing, ratio
from analysis.present.blocks import Block, Table, Text
from analysis.present.sweep_charts import Curves, Frontier
from analysis.present.views import sweep_words as words

_MOST_SENTENCES = 4  # panels that are told beside the headline
_PANELS_IN_A_FIGURE = 6
_MOST_FIGURES = 4


def sentences(sweeps: Sequence[Sweep], tone: Literal["lead", "plain"] = "plain") -> Iterator[Text]:
    """Who wins over which range. The first sentence has this tone; of many panels, only changes of lead are told."""
    contests = words.contests_in(sweeps)
    if len(contests) > 1:
        yield Text(f"{words.overall(contests)}.", tone)
        tone = "plain"
    if len(contests) > _MOST_SENTENCES:
        contests = [sweep for sweep in contests if len(sweep.winners) > 1][: _MOST_SENTENCES - 1]
    for sweep in contests:
        yield Text(words.who_wins(sweep), tone, f"{words.panel_name(sweep)}:" if sweep.labels else "")


def headline_chart(sweeps: Sequence[Sweep]) -> Curves | Frontier | None:
    """The curves, if one figure holds them all."""
    if not 0 < len(sweeps) <= _PANELS_IN_A_FIGURE:
        return None
    return _frontier(sweeps[0]) if sweeps[0].latencies and len(sweeps) == 1 else _curves(sweeps)


def evidence(sweeps: Sequence[Sweep], top: int, brief: bool) -> Iterator[Block]:
    """The leads as a table, and the figures that the headline has not shown."""
    contests = words.contests_in(sweeps)
    is_told = len(contests) <= _MOST_SENTENCES and all(len(sweep.winners) <= words.MOST_LEADS for sweep in contests)
    blocks: list[Block] = [] if brief else list(_further_charts(sweeps))
    if any(sweep.winners for sweep in contests) and not (brief and is_told):
        blocks.append(_lead_table(contests, top))
    if blocks:
        yield Text(f"Along {words.axis_name(sweeps[0])}", "heading")
        yield from blocks


def _curves(sweeps: Sequence[Sweep]) -> Curves:
    first, metric = sweeps[0], sweeps[0].metric
    points = stack([sweep.points.assign(panel=words.panel_name(sweep)) for sweep in sweeps])
    leads = [(words.panel_name(sweep), *lead) for sweep in sweeps for lead in sweep.winners]
    moving = f" (with {listing(first.moves_with, 3)})" if first.moves_with and not first.are_equal else ""
    return Curves(
        words.title(sweeps),
        points,
        leads=pd.DataFrame(leads, columns=["panel", *Lead._fields]),
        x_title=words.axis_name(first) + moving,
        quantity=words.quantity_name(metric),
        unit=metric.unit,
        better="higher" if metric.higher_is_better else "lower",
    )


def _frontier(sweep: Sweep) -> Frontier:
    peak = sweep.points.loc[sweep.points["value"].idxmax()]
    whose = f"{peak['side']} has the highest throughput," if sweep.is_contest else "Throughput is highest"
    title = f"{whose} at {sweep.label} {peak['spelled']}" + (f" ({words.panel_name(sweep)})" if sweep.labels else "")
    about = {"load": sweep.label, "quantity": words.quantity_name(sweep.metric), "unit": sweep.metric.unit}
    return Frontier(title, sweep.points, latencies=sweep.latencies, **about)


def _further_charts(sweeps: Sequence[Sweep]) -> Iterator[Block]:
    headline = headline_chart(sweeps)
    if not isinstance(headline, Frontier):
        yield from (_frontier(sweep) for sweep in sweeps[:_MOST_FIGURES] if sweep.latencies)
    if isinstance(headline, Curves):
        return
    most = _PANELS_IN_A_FIGURE * _MOST_FIGURES
    shown = sorted(sweeps, key=lambda sweep: len(sweep.winners) < 2)[:most] if len(sweeps) > most else sweeps
    yield from (_curves(shown[at : at + _PANELS_IN_A_FIGURE]) for at in range(0, len(shown), _PANELS_IN_A_FIGURE))
    if len(sweeps) > most:
        yield Text(
            f"{most} of {len(sweeps):,} sweeps are drawn, first those whose lead changes. --filter picks others.",
            "aside",
        )


def _lead_table(contests: Sequence[Sweep], top: int) -> Table:
    changing_first = sorted(contests, key=lambda sweep: len(sweep.winners) < 2)
    rows = [(words.panel_name(sweep), *lead) for sweep in changing_first for lead in sweep.winners]
    table = pd.DataFrame(rows, columns=["sweep", "winner", "first", "last", "least", "most"])
    caption = "Who leads over which range, and by how many times the next best, at least and at most."
    columns = list(table.columns[0 if contests[0].labels else 1 :])
    formats = dict.fromkeys(["least", "most"], ratio) | dict.fromkeys(["first", "last"], "{:,.12g}".format)
    return Table("leads", table, caption, top, columns, formats)
