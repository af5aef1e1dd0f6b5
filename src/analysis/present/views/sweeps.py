"""Sweeps as blocks: who wins where, and the curves."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from analysis.metrics.metric import Metric
from analysis.metrics.sweeps.find import Sweep
from analysis.metrics.sweeps.winners import Lead
from analysis.model.logs import stack
from analysis.model.wording import count, listing, ratio
from analysis.present.blocks import Block, Table, Text
from analysis.present.history_charts import Curves, Frontier

_MOST_SENTENCES = 4  # panels that are told beside the headline
_MOST_LEADS = 4  # in a sentence; more changes of lead than this are noise or a pattern, and the table has them
_PANELS_IN_A_FIGURE = 6
_MOST_FIGURES = 4


def sentences(sweeps: Sequence[Sweep]) -> Iterator[Text]:
    """Who wins over which range, first in the panels where the lead changes."""
    contests = _contests(sweeps)
    if len(contests) > _MOST_SENTENCES:
        yield Text(f"{_overall(contests)}.")
        contests = [sweep for sweep in contests if len(sweep.winners) > 1][: _MOST_SENTENCES - 1]
    for sweep in contests:
        yield Text(_who_wins(sweep), title=f"{_panel(sweep)}:" if sweep.labels else "")


def headline_chart(sweeps: Sequence[Sweep]) -> Curves | Frontier | None:
    """The curves, if one figure holds them all."""
    if not 0 < len(sweeps) <= _PANELS_IN_A_FIGURE:
        return None
    return _frontier(sweeps[0]) if sweeps[0].latencies and len(sweeps) == 1 else _curves(sweeps)


def evidence(sweeps: Sequence[Sweep], top: int, brief: bool) -> Iterator[Block]:
    """The leads as a table, and the figures that the headline has not shown."""
    contests = _contests(sweeps)
    is_told = len(contests) <= _MOST_SENTENCES and all(len(sweep.winners) <= _MOST_LEADS for sweep in contests)
    blocks: list[Block] = [] if brief else list(_further_charts(sweeps))
    if any(sweep.winners for sweep in contests) and not (brief and is_told):
        blocks.append(_lead_table(contests, top))
    if blocks:
        yield Text(f"Along {_axis(sweeps[0])}", "heading")
        yield from blocks


def records(sweeps: Sequence[Sweep]) -> list[dict[str, Any]]:
    """For JSON."""
    return [
        {
            "label": sweep.label,
            "moves_with": list(sweep.moves_with),
            "labels": sweep.labels,
            "metric": sweep.metric.name,
            "winners": [
                lead._replace(first=_whole(lead.first), last=_whole(lead.last))._asdict() for lead in sweep.winners
            ],
        }
        for sweep in sweeps
    ]


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def _contests(sweeps: Sequence[Sweep]) -> list[Sweep]:
    return [sweep for sweep in sweeps if sweep.is_contest]


def _axis(sweep: Sweep) -> str:
    return " = ".join([sweep.label, *sweep.moves_with]) if sweep.are_equal else sweep.label


def _panel(sweep: Sweep) -> str:
    return " ".join(f"{label}={value}" if value[:1].isdecimal() else value for label, value in sweep.labels.items())


def _spelled(sweep: Sweep, x: float) -> str:
    return sweep.points.loc[sweep.points["x"] == x, "spelled"].iloc[0]


def _range(sweep: Sweep, lead: Lead) -> str:
    first, last = _spelled(sweep, lead.first), _spelled(sweep, lead.last)
    return f"at {first}" if lead.first == lead.last else f"from {first} to {last}"


def _best(sweep: Sweep) -> str:
    better, best = ("faster", "fastest") if sweep.metric.is_speed else ("better", "best")
    return better if sweep.points["side"].nunique() == 2 else best


def _who_wins(sweep: Sweep) -> str:
    leads, start = sweep.winners, f"Along {_axis(sweep)}"
    if not leads:
        return f"{start}, no side is clearly ahead."
    if len(leads) > _MOST_LEADS:
        sides = listing(dict.fromkeys(lead.side for lead in leads))
        ends = f"{leads[0].side} leads {_range(sweep, leads[0])}, and {leads[-1].side} {_range(sweep, leads[-1])}"
        return f"{start}, the lead changes {len(leads) - 1} times among {sides}: {ends}."
    first, *later = (f"{_range(sweep, lead)} ({_margin(lead)})" for lead in leads)
    clauses = [f"{leads[0].side} is {_best(sweep)} {first}"]
    clauses += [f"{lead.side} {where}" for lead, where in zip(leads[1:], later, strict=True)]
    text = f"{start}, {'; then '.join(clauses)}."
    between = [f"between {_spelled(sweep, old.last)} and {_spelled(sweep, new.first)}" for old, new in pairwise(leads)]
    return f"{text} The lead changes {' and '.join(between)}." if len(between) == 1 else text


def _margin(lead: Lead) -> str:
    return f"by {ratio(lead.most)}" if ratio(lead.least) == ratio(lead.most) else f"by up to {ratio(lead.most)}"


def _overall(contests: Sequence[Sweep]) -> str:
    sole = pd.Series([sweep.winners[0].side for sweep in contests if len(sweep.winners) == 1]).value_counts()
    changing = sum(len(sweep.winners) > 1 for sweep in contests)
    clauses = [f"only {side} leads in {panels:,}" for side, panels in sole.head(_MOST_LEADS).items()]
    if changing:
        clauses.append(f"the lead changes in {changing:,}")
    start = f"Of {count(len(contests), 'sweep')} along {_axis(contests[0])}"
    return f"{start}, {', '.join(clauses) or 'none has a clear lead'}"


def _title(sweeps: Sequence[Sweep]) -> str:
    contests, first = _contests(sweeps), sweeps[0]
    if not contests:
        return f"{_quantity(first.metric).capitalize()} along {_axis(first)}"
    if len(sweeps) > 1:
        return _overall(contests)
    leads = first.winners
    if not leads:
        return f"No side is clearly ahead along {_axis(first)}"
    if len(leads) <= 2:
        rest = "".join(f", and {lead.side} {_range(first, lead)}" for lead in leads[1:])
        return f"{leads[0].side} is {_best(first)} for {_axis(first)} {_range(first, leads[0])}{rest}"
    places = first.points["x"].drop_duplicates()
    won = (
        pd.Series([places.between(lead.first, lead.last).sum() for lead in leads])
        .groupby([lead.side for lead in leads])
        .sum()
    )
    return f"{won.idxmax()} is {_best(first)} at {won.max()} of {len(places)} values of {_axis(first)}"


def _quantity(metric: Metric) -> str:
    return "throughput" if metric.name == "rate" else metric.name.replace("_", " ")


def _curves(sweeps: Sequence[Sweep]) -> Curves:
    first, metric = sweeps[0], sweeps[0].metric
    points = stack([sweep.points.assign(panel=_panel(sweep)) for sweep in sweeps])
    leads = [(_panel(sweep), *lead) for sweep in sweeps for lead in sweep.winners]
    moving = f" (with {listing(first.moves_with, 3)})" if first.moves_with and not first.are_equal else ""
    return Curves(
        _title(sweeps),
        points,
        leads=pd.DataFrame(leads, columns=["panel", *Lead._fields]),
        x_title=_axis(first) + moving,
        quantity=_quantity(metric),
        unit=metric.unit,
        better="higher" if metric.higher_is_better else "lower",
    )


def _frontier(sweep: Sweep) -> Frontier:
    peak = sweep.points.loc[sweep.points["value"].idxmax()]
    whose = f"{peak['side']} has the highest throughput," if sweep.is_contest else "Throughput is highest"
    title = f"{whose} at {sweep.label} {peak['spelled']}" + (f" ({_panel(sweep)})" if sweep.labels else "")
    about = {"load": sweep.label, "quantity": _quantity(sweep.metric), "unit": sweep.metric.unit}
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
    rows = [(_panel(sweep), *lead) for sweep in changing_first for lead in sweep.winners]
    table = pd.DataFrame(rows, columns=["sweep", "winner", "first", "last", "least", "most"])
    caption = "Who leads over which range, and by how many times the next best, at least and at most."
    columns = list(table.columns[0 if contests[0].labels else 1 :])
    formats = dict.fromkeys(["least", "most"], ratio) | dict.fromkeys(["first", "last"], "{:,.12g}".format)
    return Table("leads", table, caption, top, columns, formats)
