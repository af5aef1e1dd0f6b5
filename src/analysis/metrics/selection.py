"""Narrow logs to the cases and kernels that the user asked for, and say what that left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from analysis.metrics import trace_filters
from analysis.metrics.patterns import FILTER, wildcard
from analysis.metrics.profiles import narrowing
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.model.notes import Note
from analysis.model.wording import duration, listing

_PROFILE_LABELS = ["profile", "gpu", "rank", "device"]


def apply_filters(sides: Sequence[Logs], filters: Sequence[str]) -> tuple[list[Logs], list[Note]]:
    """The sides with only the cases and profiles that fit. Raises if that leaves a side empty."""
    if not filters:
        return list(sides), []
    if own := [text for text in filters if trace_filters.is_one(text, sides)]:
        sides, notes = apply_filters(sides, [text for text in filters if text not in own])
        narrowed = [trace_filters.launched_in(logs, own) for logs in sides]
        return narrowed, [*notes, trace_filters.note(own, sides, narrowed)]
    kept = [_filtered(logs, filters) for logs in sides]
    before, after = (sum(len(logs.measurements) + len(logs.profiles) for logs in each) for each in (sides, kept))
    return kept, [Note(f"The filter {' and '.join(filters)} leaves out {before - after:,} of {before:,} values.")]


def exclude_kernels(sides: Sequence[Logs], patterns: Sequence[str]) -> tuple[list[Logs], list[Note]]:
    """The sides without the kernels whose name or category fits, and a note for each pattern."""
    sides, notes = list(sides), []
    for pattern in patterns:
        masks = [_is_excluded(logs.kernels, pattern) for logs in sides]
        dropped = [logs.kernels[mask] for logs, mask in zip(sides, masks, strict=True)]
        notes.append(
            _exclusion_note(pattern, dropped, is_traced=any(logs.profiles["span_s"].notna().any() for logs in sides))
        )
        sides = [_without(logs, mask, pattern) for logs, mask in zip(sides, masks, strict=True)]
    return sides, notes


def fits(labels: pd.DataFrame, filters: Sequence[str]) -> pd.Series:
    """Which rows fit. `label=value` filters on one label are alternatives; all others must hold together."""
    columns = {label.lower().rstrip("_"): label for label in labels}
    keep = pd.Series(True, index=labels.index)
    alternatives: dict[str, pd.Series] = defaultdict(lambda: pd.Series(False, index=labels.index))
    for text in filters:
        parts = FILTER.fullmatch(text)
        label = columns.get(parts[1].strip().lower().rstrip("_")) if parts else None
        if not (parts and label):
            keep &= _is_in_any_label(labels, text)
            continue
        hit = labels[label].astype(str).str.fullmatch(wildcard(parts[3].strip()), case=False, na=False)
        if parts[2] == "=":
            alternatives[label] |= hit
        else:
            keep &= ~hit
    for hit in alternatives.values():
        keep &= hit
    return keep


def _filtered(logs: Logs, filters: Sequence[str]) -> Logs:
    labels, profile_labels = logs.measured.labels, logs.profiles[_PROFILE_LABELS].astype(str)
    known = labels.columns.union(logs.failures.labels.columns, sort=False)
    kept = logs.with_each_case_table(
        lambda rows: rows.rows(fits(rows.labels.reindex(columns=known, fill_value=""), filters))
    )
    kept = kept.only_profiles(logs.profiles.loc[fits(profile_labels, filters), "profile_id"])
    if kept.measurements.empty and kept.profiles.empty and not len(kept.failures):
        shown = labels if len(labels) else profile_labels
        found = "; ".join(f"{label}: {listing(shown[label].dropna().unique(), 6)}" for label in shown)
        where = listing(logs.sources["source"], 3)
        raise InputError(f"nothing matches the filter {' and '.join(filters)}. The labels are {found}.", where)
    return kept


def _without(logs: Logs, excluded: pd.Series, pattern: str) -> Logs:
    work = narrowing.without_kernels(logs.work, _is_excluded(logs.work, pattern))
    return replace(
        logs, kernels=logs.kernels[~excluded], work=work, counters=logs.counters[~_is_excluded(logs.counters, pattern)]
    )


def _is_in_any_label(labels: pd.DataFrame, text: str) -> pd.Series:
    found = pd.Series(False, index=labels.index)
    for _, values in labels.items():
        found |= values.astype(str).str.contains(wildcard(text), case=False, na=False)
    return found


def _is_excluded(kernels: pd.DataFrame, pattern: str) -> pd.Series:
    names = kernels["name"].astype(str) + " " + kernels["printed_name"].astype(str)
    hit = names.str.contains(wildcard(pattern), case=False) | (kernels["category"] == pattern)
    return hit & kernels["kind"].isin(["kernel", "copy", "graph"])


def _exclusion_note(pattern: str, dropped: list[pd.DataFrame], is_traced: bool) -> Note:
    names = listing(dict.fromkeys(name for rows in dropped for name in rows["short_name"]), 4)
    if not names:
        return Note(f"Excluded nothing: no kernel's name contains “{pattern}”, and it is no category.")
    times = " and ".join(duration(rows["time_s"].sum()) for rows in dropped)
    message = f"Excluded “{pattern}”: {times} in {names}."
    return Note(f"{message} The timeline still includes it." if is_traced else message)
