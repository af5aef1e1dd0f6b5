"""Runs that crashed, or that left no results at all."""

from collections import Counter

from analysis.model.logs import Logs
from analysis.model.notes import WHOLE_RUN, Note
from analysis.model.wording import name_pattern


def crashed_runs(logs: Logs, lacks_cases: bool, baseline: Logs | None = None) -> list[Note]:
    """A doubt for each crash that cost results. A file that gave none already has its doubt, as a skipped one."""
    skipped = {note.source for note in logs.notes if note.doubt} - set(logs.sources["source"])
    return [crash for crash in _crashes(logs, lacks_cases, baseline) if crash.source not in skipped]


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


def crash_reasons(baseline: Logs, candidate: Logs, lacks_cases: bool) -> list[str]:
    """Why a gate fails, if a greater share of the candidate's runs crashed than of the baseline's."""
    before, after = _crashes(baseline, lacks_cases=False), _crashes(candidate, lacks_cases, baseline)
    if not lacks_cases and len(after) * _runs(baseline) <= len(before) * _runs(candidate):
        return []
    return [f"{crash.source} is a run that broke" for crash in after]


def _results(logs: Logs) -> Counter[str]:
    """Each file's values and kernel launches."""
    launches = logs.kernels["calls"].fillna(1).groupby(logs.kernels["source"]).sum().astype(int)
    return Counter(logs.measurements["source"]) + Counter(launches.to_dict())


def _runs(logs: Logs) -> int:
    return len({*logs.sources["source"], *logs.failures.data["source"]})
