"""Doubts that two sides were measured alike."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from analysis.model.notes import Finding
from analysis.model.wording import listing

_ONE_MACHINE = "The ratio compares machines, not just code. Use one to judge a change in code."
_ASPECTS = {  # a column of the profiles or the sources: its name in a sentence, and the next step
    "gpu": ("GPU", _ONE_MACHINE),
    "hardware": ("hardware", _ONE_MACHINE),
    "tool": ("profiler", "Profilers differ in overhead and in what they record. Use one for both sides."),
    "world_size": ("number of ranks", "Each rank's share of the work may differ. Compare jobs of one size."),
    "steps": ("number of steps", "Totals cover different amounts of work. Profile equally many steps."),
}
_CUT_GPU_NAME = 15  # characters that nvprof keeps


def _aspects(sides: Sequence[pd.DataFrame]) -> Iterator[Finding]:
    for column, (noun, next_step) in _ASPECTS.items():
        first, second = (_values(table, column) for table in sides)
        if first and second and first != second and not (column == "gpu" and _is_one_gpu(first, second)):
            evidence = f"The baseline has {listing(first, 3)} and the candidate {listing(second, 3)}."
            yield Finding(column, f"The sides differ in {noun}", evidence, next_step, math.inf, doubt=True)


def _ranges(sides: Sequence[pd.DataFrame]) -> Iterator[Finding]:
    first, second = ([name for names in table.get("ranges", ()) for name in names] for table in sides)
    removed, added = [name for name in first if name not in second], [name for name in second if name not in first]
    if removed and added:
        evidence = f"Only the baseline has the annotation {removed[0]}, and only the candidate {added[0]}."
        title, next_step = "The sides may not have run the same work", "Profile both with the same inputs and batches."
        yield Finding("ranges", title, evidence, next_step, math.inf, doubt=True)


def _values(table: pd.DataFrame, column: str) -> list[str]:
    if column not in table:
        return []
    return sorted(set(map(str, table[column].dropna())) - {""})


def _is_one_gpu(first: list[str], second: list[str]) -> bool:
    cut, whole = sorted((first[0], second[0]), key=len)
    return len(first) == len(second) == 1 and len(cut) == _CUT_GPU_NAME and whole.startswith(cut)


CHECKS = (_aspects, _ranges)  # each takes the sides' profiles, or else their sources
