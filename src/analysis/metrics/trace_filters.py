"""`--filter step=…` and `range=…`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from analysis.metrics.patterns import FILTER, wildcard
from analysis.metrics.profiles import narrowing
from analysis.model.errors import InputError
from analysis.model.links import FILTERED
from analysis.model.logs import Logs
from analysis.model.notes import Note
from analysis.model.wording import duration, listing


def is_one(text: str, sides: Sequence[Logs]) -> bool:
    """In logs without traces, `step` and `range` are labels like any other."""
    parts = FILTER.fullmatch(text)
    return bool(parts and parts[1].strip().lower() in ("step", "range") and any(len(logs.work) for logs in sides))


def launched_in(logs: Logs, filters: Sequence[str]) -> Logs:
    """Only the GPU work that fits. A step goes by its number or by its name. Raises if there is none."""
    conditions = defaultdict(list)
    for parts in filter(None, map(FILTER.fullmatch, filters)):
        conditions[parts[1].strip().lower()].append((parts[2] == "=", parts[3].strip()))
    kept = logs
    if conditions["step"]:
        steps = (
            name for name in logs.steps["step"].unique() if _holds(conditions["step"], name, name.partition("#")[2])
        )
        kept = narrowing.only_steps(kept, set(steps))
    if conditions["range"]:
        paths = {path for path in kept.work["ranges"].unique() if _holds(conditions["range"], *path)}
        kept = narrowing.only_work(kept, kept.work["ranges"].map(paths.__contains__).astype(bool))
    if kept.work.empty:
        steps_found, ranges = (
            listing(names.unique(), 6) or "none" for names in (logs.steps["step"], logs.range_calls["name"])
        )
        found = f"The steps are {steps_found}, and the ranges {ranges}."
        raise InputError(
            f"no GPU work matches the filter {' and '.join(filters)}. {found}", listing(logs.sources["source"], 3)
        )
    return kept


def _holds(conditions: list[tuple[bool, str]], *names: str) -> bool:
    """Whether some wanted pattern, if there is any, fits one of the names, and no unwanted pattern does."""
    hits = [
        (is_wanted, any(re.fullmatch(wildcard(pattern), name, re.IGNORECASE) for name in names))
        for is_wanted, pattern in conditions
    ]
    wanted = [hit for is_wanted, hit in hits if is_wanted]
    return (any(wanted) or not wanted) and not any(hit for is_wanted, hit in hits if not is_wanted)


def note(filters: Sequence[str], whole: Sequence[Logs], narrowed: Sequence[Logs]) -> Note:
    """What the filters kept, and what they cannot narrow."""
    before, after = ([duration(logs.work["time_s"].sum()) for logs in sides] for sides in (whole, narrowed))
    kept = " and ".join(f"{part} of {total}" for part, total in zip(after, before, strict=True))
    message = f"The filter {' and '.join(filters)} keeps {kept} of GPU time, and no host calls."
    if all(logs.profiles["span_s"].isna().all() for logs in narrowed):
        message += " A range has no timeline."
    filled = [logs.idle.loc[logs.idle["reason"] == FILTERED, "time_s"].sum() for logs in narrowed]
    if any(filled):
        message += f" For {' and '.join(map(duration, filled))} of the idle time, the GPU runs work that is left out."
    if any(logs.profiles["peak_memory_bytes"].notna().any() for logs in narrowed):
        message += " Peak memory is that of the whole trace."
    return Note(message)
