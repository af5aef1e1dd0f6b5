"""Check for slow values that were added to a log, and that a case's speedup leaves out or outvotes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.analyse.case_results import CaseResults
from analysis.analyse.cases import CANDIDATE
from analysis.analyse.failures import NoRatioReason
from analysis.analyse.gate import Limits, percent_as_factor
from analysis.model.check import Check, Outcome
from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic
from analysis.model.log_tables import LogTables
from analysis.model.parse_report import GENERAL_TABLE
from analysis.stats.change_points import FEWEST_RUNS, find_change_points


def check_cases_with_added_words(results: CaseResults, limits: Limits) -> Iterator[Check]:
    """Yield an undecided check for each new case that is a compared one with more words, and too slow to be it.

    A remark such as `rerun`, beside a value or above it, makes a new case of an old one.
    """
    new = results.without_ratio.rows(results.without_ratio.data["reason"] == NoRatioReason.ONLY_IN_CANDIDATE)
    if not len(new):
        return
    compared, new_words = _words_of_each_case(results.with_ratio.labels), _words_of_each_case(new.labels)
    uses, by_rarest_word = Counter(word for own in compared.values() for word in own), defaultdict(list)
    for case, own in compared.items():
        by_rarest_word[min(own, key=uses.__getitem__)].append(case)
    allowed, costs = _allowed_costs(results, limits), results.metric.as_costs(results.values[CANDIDATE])
    for (case, words), name in zip(new_words.items(), new.full_names(), strict=True):
        alike = [old for word in words for old in by_rarest_word.get(word, ()) if compared[old] <= words]
        if alike and costs[case] > allowed[max(alike, key=lambda old: len(compared[old]))]:
            yield Check(Outcome.UNDECIDED, Diagnostic(Code.SLOW_NEW_VARIANT, case=name), name)


def check_last_rows(results: CaseResults, candidate: LogTables, limits: Limits) -> Iterator[Check]:
    """Yield an undecided check for each case whose rows, in the candidate's one table, end on too slow a level."""
    if candidate.sources["format"].tolist() != [GENERAL_TABLE]:
        return
    rows, allowed = results.samples[results.samples["side"] == CANDIDATE], _allowed_costs(results, limits)
    costs = results.metric.as_costs(rows.sort_values("line", kind="stable").set_index("case")["value"])
    by_case = costs[costs > 0].groupby("case")
    may_end_slow = (by_case.size() >= FEWEST_RUNS) & by_case.last().gt(allowed)
    series = {case: by_case.get_group(case).to_numpy() for case in may_end_slow.index[may_end_slow]}
    for (case, own), points in zip(series.items(), find_change_points(list(series.values())), strict=True):
        if points and np.median(own[points[-1].at :]) > allowed[case] >= np.median(own):
            name = results.with_ratio.names()[case]
            yield Check(Outcome.UNDECIDED, Diagnostic(Code.LAST_ROWS_SLOWER, case=name or "the one case"), name)


def _words_of_each_case(labels: pd.DataFrame) -> dict[int, set[str]]:
    """Return the words in each case's labels. All have the empty word, so a case without a name is part of any."""
    rows = zip(labels.index, labels.to_numpy().tolist(), strict=True)
    return {case: {"", *" ".join(texts).split()} for case, texts in rows}


def _allowed_costs(results: CaseResults, limits: Limits) -> pd.Series:
    """Return the greatest cost that each compared case may have, or NaN where it has no threshold."""
    factors = percent_as_factor(limits.threshold_per_case(results.with_ratio.labels, results.metric))
    return results.metric.as_costs(results.with_ratio.data["baseline"]) * factors
