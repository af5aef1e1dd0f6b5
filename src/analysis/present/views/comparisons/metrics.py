"""One candidate on several metrics."""

from collections.abc import Iterator, Sequence

import pandas as pd

from analysis.metrics.compare.gate import shown_verdicts
from analysis.metrics.compare.speedups import is_notable
from analysis.model.columns import ROLES
from analysis.model.wording import listing, quantity, times_faster
from analysis.present.blocks import Block, Table, Text
from analysis.results.comparison import Comparison

_NAMED_METRICS = 3


def overall(comparisons: Sequence[Comparison]) -> Iterator[Text]:
    """Where it is better and where worse, which may be a trade-off."""
    changed = [each for each in comparisons if is_notable(each.scores.data, each.speedup)]
    changed.sort(key=lambda each: each.speedup.geomean or 1)
    worse = [each for each in changed if (each.speedup.geomean or 1) < 1]
    better = [each for each in reversed(changed) if each not in worse]
    if better and worse:
        yield Text(f"That is a trade-off: better {_changes(better)}, but worse {_changes(worse)}.", "lead")
    elif changed:
        direction, others = "better" if better else "worse", len(comparisons) - len(changed)
        rest = f", and about the same in the other {others}" if others else ""
        yield Text(f"Of {len(comparisons)} metrics it is {direction} in {_changes(better or worse)}{rest}.", "lead")
    else:
        yield Text(f"It is about the same in all {len(comparisons)} metrics.")


def table(comparisons: Sequence[Comparison], suffix: str) -> Block:
    """A row for each metric, with its values if it has one case."""
    rows = pd.DataFrame(map(_row, comparisons)).astype({"speedup": float})
    caption = "Each metric has its own direction, so a speedup above 1 is always better."
    if "cases" in rows:
        caption += " Over several cases, it is their geometric mean."
    return Table(f"metrics{suffix}", rows, caption, len(rows))


def _changes(comparisons: Sequence[Comparison]) -> str:
    factors = (times_faster(each.speedup.geomean or 1, "", "").strip() for each in comparisons)
    texts = (f"{each.metric.name} ({factor})" for each, factor in zip(comparisons, factors, strict=True))
    return listing(texts, _NAMED_METRICS)


def _row(comparison: Comparison) -> dict[str, object]:
    cases, metric = comparison.scores.data, comparison.metric
    row = {
        "metric": metric.name,
        "better": "higher" if metric.higher_is_better else "lower",
        "speedup": comparison.speedup.geomean,
    }
    if len(cases) != 1:
        return row | {"cases": len(cases), "worst": comparison.speedup.worst}
    values = {role: quantity(cases[role].iloc[0], metric.unit) for role in ROLES}
    return row | {"verdict": shown_verdicts(cases).iloc[0]} | values
