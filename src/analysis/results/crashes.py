"""Runs that crashed, or that left no results at all."""

from collections import Counter
from collections.abc import Sequence

from analysis.model.logs import Logs
from analysis.model.notes import WHOLE_RUN, Note
from analysis.model.wording import name_pattern


def crashed_runs(logs: Logs) -> list[Note]:
    """A doubt for each crash that cost results."""
    return _untold(_crashes(logs, lacks_cases=False), logs)


def judge_crashes(baseline: Logs, candidates: Sequence[Logs], lacks_cases: bool) -> tuple[list[str], list[Note]]:
    """A gate's reasons, and all the doubts. It fails if a candidate `lacks_cases`, or crashed in more of its runs."""
    before = _crashes(baseline, lacks_cases=False)
    reasons, doubts = list[str](), _untold(before, baseline)
    for candidate in candidates:
        after = _crashes(candidate, lacks_cases, baseline)
        doubts += _untold(after, candidate)
        if lacks_cases or len(after) * _runs(baseline) > len(before) * _runs(candidate):
            reasons += [f"{crash.source} is a run that broke" for crash in after]
    return reasons, doubts


def _untold(crashes: list[Note], logs: Logs) -> list[Note]:
    """A file that gave no results already has its doubt, as a skipped one."""
    skipped = {note.source for note in logs.notes if note.doubt} - set(logs.sources["source"])
    return [crash for crash in crashes if crash.source not in skipped]


def _crashes(logs: Logs, lacks_cases: bool, baseline: Logs | None = None) -> list[Note]:
    """Each crash that cost results: its side `lacks_cases`, or a file named like it or each of `baseline` holds more.

    So a traceback that a program survived is none.
    """
    crashes = logs.failures.data[logs.failures.data["metric"] == WHOLE_RUN]
    if crashes.empty:
        return []
    results, least = _results(logs), min(_results(baseline).values(), default=0) if baseline else 0
    most = Counter[str]()
    for source, count in results.items():
        most[name_pattern(source)] = max(count, least, most[name_pattern(source)])
    return [
        Note(f"This run broke before its end: “{crash.reason}”.", crash.source, crash.line, doubt=True)
        for crash in crashes.itertuples()
        if lacks_cases or not results or results[crash.source] < most[name_pattern(crash.source)]
    ]


def _results(logs: Logs) -> Counter[str]:
    """Each file's values and kernel launches."""
    launches = logs.kernels["calls"].fillna(1).groupby(logs.kernels["source"]).sum().astype(int)
    return Counter(logs.measurements["source"]) + Counter(launches.to_dict())


def _runs(logs: Logs) -> int:
    return len({*logs.sources["source"], *logs.failures.data["source"]})
