"""Narrow logs to the cases and kernels that the user asked for, and say what that left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from analysis import units
from analysis.errors import InputError
from analysis.model import Logs, Note, label_columns, listing

Texts = str | Sequence[str]
_FILTER = re.compile(r"([^=!]+)(!?=)(.*)")
_PROFILE_LABELS = ["profile", "gpu", "rank", "device"]


def as_list(texts: Texts | None) -> list[str]:
    return [texts] if isinstance(texts, str) else [str(text) for text in texts or ()]


def find_label(name: str, labels: Iterable[str]) -> str:
    known = list(labels)
    found = [label for label in known if label.lower() in (name.lower(), f"{name.lower()}_")]
    if not found:
        raise InputError(f"There is no label {name!r}. The labels are: {listing(known, 20) or 'none'}.")
    return name if name in found else found[0]


def keep_profiles(logs: Logs, keep: Iterable[str]) -> Logs:
    names = set(keep)
    tables = {name: getattr(logs, name) for name in ("kernels", "profiles", "activity")}
    return replace(logs, **{name: table[table["profile"].isin(names)] for name, table in tables.items()})


def select(sides: Sequence[Logs], filters: Texts, exclude: Texts) -> tuple[list[Logs], list[Note]]:
    """The narrowed logs, and a note for each exclusion."""
    sides, notes = list(sides), []
    if wanted := as_list(filters):
        before = sum(len(logs.measurements) + len(logs.profiles) for logs in sides)
        sides = [_filtered(logs, wanted) for logs in sides]
        left_out = before - sum(len(logs.measurements) + len(logs.profiles) for logs in sides)
        notes.append(Note(f"The filter {' and '.join(wanted)} leaves out {left_out:,} of {before:,} values."))
    for pattern in as_list(exclude):
        masks = [_is_excluded(logs.kernels, pattern) for logs in sides]
        dropped = [logs.kernels[mask] for logs, mask in zip(sides, masks, strict=True)]
        names = listing(dict.fromkeys(name for rows in dropped for name in rows["short_name"]), 4)
        if not names:
            notes.append(Note(f"Excluded nothing: no kernel's name contains “{pattern}”, and it is no category."))
            continue
        times = " and ".join(units.duration(rows["time_s"].sum()) for rows in dropped)
        timeline = " The timeline still includes it." if any(len(logs.activity) for logs in sides) else ""
        notes.append(Note(f"Excluded “{pattern}”: {times} in {names}.{timeline}"))
        sides = [replace(logs, kernels=logs.kernels[~mask]) for logs, mask in zip(sides, masks, strict=True)]
    return sides, notes


def _filtered(logs: Logs, filters: list[str]) -> Logs:
    labels = logs.measurements[label_columns(logs.measurements)]
    profile_labels = logs.profiles[_PROFILE_LABELS].astype(str)
    measurements = logs.measurements[_matches(labels, filters)]
    kept = keep_profiles(logs, logs.profiles.loc[_matches(profile_labels, filters), "profile"])
    if measurements.empty and kept.profiles.empty:
        shown = labels if len(labels) else profile_labels
        found = "; ".join(f"{label}: {listing(shown[label].dropna().unique(), 6)}" for label in shown)
        where = listing(logs.sources["source"], 3)
        raise InputError(f"nothing matches the filter {' and '.join(filters)}. The labels are {found}.", where)
    return replace(kept, measurements=measurements)


def _matches(labels: pd.DataFrame, filters: list[str]) -> pd.Series:
    """`label=value` filters on one label are alternatives; all other filters must hold together."""
    keep, alternatives = pd.Series(True, index=labels.index), defaultdict(list)
    columns = {label.lower().rstrip("_"): label for label in labels}
    for text in filters:
        parts = _FILTER.fullmatch(text)
        if parts and (label := columns.get(parts[1].strip().lower())):
            hit = labels[label].str.fullmatch(_wildcard(parts[3].strip()), case=False, na=False)
            if parts[2] == "=":
                alternatives[label].append(hit)
            else:
                keep &= ~hit
        else:
            hits = [labels[label].str.contains(_wildcard(text), case=False, na=False) for label in labels]
            keep &= pd.concat(hits, axis=1).any(axis=1) if hits else False
    for hits in alternatives.values():
        keep &= pd.concat(hits, axis=1).any(axis=1)
    return keep


def _is_excluded(kernels: pd.DataFrame, pattern: str) -> pd.Series:
    names = kernels["name"].astype(str) + " " + kernels["printed_name"].astype(str)
    hit = names.str.contains(_wildcard(pattern), case=False) | (kernels["category"] == pattern)
    return hit & kernels["kind"].isin(["kernel", "copy", "graph"])


def _wildcard(pattern: str) -> str:
    """Only `*` is special, as kernel names are full of brackets."""
    return ".*".join(map(re.escape, re.split(r"\.?\*+", pattern)))
