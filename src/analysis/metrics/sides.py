"""Work out the sides of a comparison: whole files and folders, or profiles or label values inside them."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from analysis import units
from analysis.errors import InputError
from analysis.metrics.selection import keep_profiles
from analysis.model import Logs, label_columns, listing


class Side(NamedTuple):
    name: str
    logs: Logs


def whole_sides(sides: Sequence[Logs]) -> list[Side]:
    return [Side(name, logs) for name, logs in zip(short_paths([logs.paths for logs in sides]), sides, strict=True)]


def short_paths(groups: Sequence[Sequence[str]]) -> list[str]:
    """Name each group of paths without the folders that all share."""
    paths = [[path.rstrip("/") for path in group] for group in groups]
    shared = _shared_folder([path for group in paths for path in group])
    names = [listing((path.removeprefix(shared) for path in group), 2) for group in paths]
    return [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, start=1)]


def with_short_labels(logs: Logs) -> Logs:
    """Take off each profile's label the folders, or the file, that all share."""
    sources = list(logs.profiles["source"].unique())
    if len(sources) == 1 and logs.profiles["profile"].str.startswith(f"{sources[0]}: ").all():
        shared = f"{sources[0]}: "
    else:
        shared = _shared_folder(sources)
    return logs.with_labels({label: label.removeprefix(shared) for label in logs.profiles["profile"]})


def _shared_folder(paths: list[str]) -> str:
    return "".join(os.path.commonprefix(paths).rpartition("/")[:2])  # noqa: RUF071 (cut back to a whole folder)


def sides_within(logs: Logs, baseline: str | None, candidates: Sequence[str], by_profile: bool) -> list[Side]:
    logs = with_short_labels(logs)
    choices = _choices(logs, by_profile)
    if baseline is None:
        raise _unsettled("Say which side is the baseline.", logs, choices)
    label, chosen = _find(baseline, choices, logs)
    others = [value for value in choices[label] if value != chosen]
    if candidates:
        others = [_find(name, {label: others}, logs, "--candidate")[1] for name in candidates]
    values = [chosen, *others]
    names = short_paths([[value] for value in values]) if label == "source" else values
    return [Side(name, _part(logs, label, value)) for name, value in zip(names, values, strict=True)]


def _choices(logs: Logs, by_profile: bool) -> dict[str, list[str]]:
    """The labels that could name sides, likeliest first, with their values."""
    if by_profile:
        found = {"profile": list(logs.profiles["profile"])}
    else:
        labels = [*label_columns(logs.measurements), "source"]
        found = {label: [value for value in logs.measurements[label].unique() if value] for label in labels}
    ranked = sorted(found, key=lambda label: (label not in ("series", "command", "file"), len(found[label])))
    return {label: found[label] for label in ranked if len(found[label]) > 1}


def _find(name: str, choices: dict[str, list[str]], logs: Logs, flag: str = "--baseline") -> tuple[str, str]:
    """The label and value that a name means: the closest kind of match wins, and must be the only one."""
    pairs = [(label, value) for label, values in choices.items() for value in values]
    wanted, bare = name.lower(), units.split_header(name)[0].lower()
    for hits in (
        [(label, value) for label, value in pairs if name in (value, f"{label}={value}")],
        [(label, value) for label, value in pairs if {wanted, bare} & {value.lower(), f"{label}={value}".lower()}],
        [(label, value) for label, value in pairs if wanted in value.lower() or name.endswith(f"/{value}")],
    ):
        if len(hits) == 1:
            return hits[0]
        if hits:
            narrowed = {label: [v for other, v in hits if other == label] for label, _ in hits}
            raise _unsettled(f"{name!r} could mean several things.", logs, narrowed, flag)
    raise _unsettled(f"No side is called {name!r}.", logs, choices, flag)


def _unsettled(problem: str, logs: Logs, choices: dict[str, list[str]], flag: str = "--baseline") -> InputError:
    if not choices:
        return InputError(
            "there is only one side here. Name a second file or folder to compare with.", listing(logs.paths)
        )
    lines = [problem, "Found:", *(f"  {label}: {listing(values)}" for label, values in choices.items()), "For example:"]
    every_value = [value for values in choices.values() for value in values]
    for label, values in list(choices.items())[:3]:
        for value in values[: 3 if len(choices) == 1 else 1]:
            name = f"{label}={value}" if every_value.count(value) > 1 or value.startswith("-") else value
            lines.append(
                f"  {_command(logs.paths, flag, name)}" if flag == "--baseline" else f"  {flag} {shlex.quote(name)}"
            )
    return InputError("\n".join(lines))


def _command(paths: Iterable[str], *options: str) -> str:
    return shlex.join(["benchbook", "compare", *paths, *options])


def _part(logs: Logs, label: str, value: str) -> Logs:
    if label == "profile":
        return keep_profiles(logs, [value])
    rows = logs.measurements[logs.measurements[label] == value]
    sources = logs.sources[logs.sources["source"].isin(rows["source"])]
    return replace(logs, measurements=rows if label == "source" else rows.drop(columns=label), sources=sources)
