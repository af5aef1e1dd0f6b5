"""Sweeps in words."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from analysis.metrics.metric import Metric
from analysis.metrics.sweeps.find import Sweep
from analysis.metrics.sweeps.winners import Lead
from analysis.model.vocabulary import is_one_of
from analysis.model.wording import listing, ratio

MOST_LEADS = 4  # in a sentence; a table has any more
_MOST_ORDERS = 3


def contests_in(sweeps: Sequence[Sweep]) -> list[Sweep]:
    """Those that someone could win."""
    return [sweep for sweep in sweeps if sweep.is_contest]


def axis_name(sweep: Sweep) -> str:
    """Labels are read in lower case, but a matrix's sides are known as M, N and K."""
    if not (sweep.moves_with and sweep.are_equal):
        return sweep.label
    return " = ".join(label.upper() if len(label) == 1 else label for label in (sweep.label, *sweep.moves_with))


def panel_name(sweep: Sweep) -> str:
    """A number or a flag says nothing without its label."""
    texts = (
        f"{label}={value}" if value[:1].isdecimal() or is_one_of(value, "yes", "no") else value
        for label, value in sweep.labels.items()
    )
    return " ".join(texts)


def _spelled(sweep: Sweep, x: float) -> str:
    return sweep.points.loc[sweep.points["x"] == x, "spelled"].iloc[0]


def _range(sweep: Sweep, lead: Lead) -> str:
    first, last = _spelled(sweep, lead.first), _spelled(sweep, lead.last)
    return f"at {first}" if lead.first == lead.last else f"from {first} to {last}"


def _best(sweep: Sweep) -> str:
    better, best = ("faster", "fastest") if sweep.metric.is_speed else ("better", "best")
    return better if sweep.points["side"].nunique() == 2 else best


def who_wins(sweep: Sweep) -> str:
    """Each lead with its range and its margin."""
    leads, start = sweep.winners, f"Along {axis_name(sweep)}"
    if not leads:
        return f"{start}, no side is clearly ahead."
    if len(leads) > MOST_LEADS:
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


def overall(contests: Sequence[Sweep]) -> str:
    """How often each order of winners occurs."""
    orders = Counter(_order([lead.side for lead in sweep.winners]) for sweep in contests)
    start = f"Along {axis_name(contests[0])}"
    if len(orders) == 1:
        return f"{start}, {next(iter(orders))} in each of {len(contests):,} sweeps"
    clauses = [f"{order} in {panels:,}" for order, panels in orders.most_common(_MOST_ORDERS)]
    return f"{start}, of {len(contests):,} sweeps, {'; '.join(clauses)}"


def _order(sides: list[str]) -> str:
    if len(sides) > 2:
        return "the lead changes more than once"
    if len(sides) == 2:
        return f"{sides[0]} leads at first and then {sides[1]}"
    return f"only {sides[0]} leads" if sides else "no side is clearly ahead"


def title(sweeps: Sequence[Sweep]) -> str:
    """The finding, for a figure of these sweeps."""
    contests, first = contests_in(sweeps), sweeps[0]
    if not contests:
        return f"{quantity_name(first.metric).capitalize()} along {axis_name(first)}"
    if len(contests) > 1:
        return overall(contests)
    first = contests[0]
    leads = first.winners
    if not leads:
        return f"No side is clearly ahead along {axis_name(first)}"
    if len(leads) <= 2:
        rest = "".join(f", and {lead.side} {_range(first, lead)}" for lead in leads[1:])
        return f"{leads[0].side} is {_best(first)} for {axis_name(first)} {_range(first, leads[0])}{rest}"
    won, places = first.places_won(), first.points["x"].nunique()
    return f"{won.idxmax()} is {_best(first)} at {won.max()} of {places} values of {axis_name(first)}"


def quantity_name(metric: Metric) -> str:
    """For an axis."""
    return "throughput" if metric.name == "rate" else metric.name.replace("_", " ")
