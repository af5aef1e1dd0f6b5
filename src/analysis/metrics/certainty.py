"""Say in plain words how sure a comparison is."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.significance import repeats_needed
from analysis.model import Note
from analysis.units import count


def certainty(cases: pd.DataFrame, gated: bool) -> str:
    """What the repeats can and cannot show, and how many would do."""
    return " ".join(_sentences(cases, gated)) if len(cases) else ""


def _sentences(cases: pd.DataFrame, gated: bool) -> Iterator[str]:
    verdicts, needed = cases["verdict"].value_counts(), repeats_needed(len(cases))
    repeats = cases[["baseline_repeats", "candidate_repeats"]].min(axis=1)
    advice = f"{needed} repeats a side would be enough to confirm a change"
    if verdicts.get("untested") == len(cases):
        runs = "a single run" if repeats.max() == 1 else f"only {repeats.max()} runs"
        yield f"This is untested: with {runs} a side, noise cannot be told from change. {advice}."
    elif len(cases) == 1:
        said = "The test cannot tell the sides apart" if "unclear" in verdicts else "The test confirms it"
        case = cases.iloc[0]
        yield f"{said} (p = {case['p_value']:.2g}; 95% interval {case['low']:.3f}× to {case['high']:.3f}×)."
    else:
        tally = ", ".join(f"{verdicts[v]:,} {v}" for v in ("faster", "slower", "unclear", "untested") if v in verdicts)
        yield f"Verdicts: {tally}."
        if repeats.min() < needed:
            yield f"Confirming one change among {count(len(cases), 'case')} takes {needed} repeats a side."
    if gated and repeats.min() <= 2:
        yield (
            "With so few repeats the gate is little more than its threshold, which noise alone can cross: "
            "add repeats or widen the threshold."
        )


def pooling_notes(cases: pd.DataFrame) -> Iterator[Note]:
    if apart := int((~cases["pooled"]).sum()):
        yield Note(f"The summary leaves out {count(apart, 'case')}, so that no total is pooled with its own parts.")
    for statistic, uses in cases["statistic"].value_counts().drop("median", errors="ignore").items():
        basis = "one run (compilation included)" if statistic == "once" else f"the printed {statistic}"
        yield Note(f"For lack of samples or a median, {basis} is compared in {count(uses, 'case')}.")
