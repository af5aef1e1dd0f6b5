"""Group profilers' sections into runs, and name each run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from analysis.readers.reading import Section


class Run(NamedTuple):
    """The sections of one run. Runs of one file with the same `work` are repeats."""

    label: str
    work: str
    sections: list[Section]


def find_runs(sections: list[Section]) -> list[Run]:
    """The runs in one job's files. Files that hold one run each are reports of the same run."""
    by_file, reports, runs = defaultdict(list), defaultdict[str, list[Section]](list), list[Run]()
    for section in sections:
        by_file[section.source].append(section)
    for own in by_file.values():
        groups = _split(own)
        if len(groups) == 1:
            reports[own[0].tool] += groups[0]
        else:
            runs += _named(groups)
    for group in reports.values():
        lead = next(filter(_has_kernels, group), group[0])
        runs.append(Run(lead.source, "", group))
    return runs


def _split(sections: list[Section]) -> list[list[Section]]:
    """Group one file's sections: a run has each layout once."""
    by_banner = defaultdict(list)
    for section in sections:
        by_banner[section.tool, section.banner, section.rank].append(section)
    runs: list[list[Section]] = []
    for group in by_banner.values():
        uses = Counter(section.layout for section in group)
        is_regular = len(set(uses.values())) == 1
        runs += _nth_with_nth(group) if is_regular else _in_turn(group)
    return runs


def _nth_with_nth(sections: list[Section]) -> list[list[Section]]:
    """If every run has every table, the nth of each belong together, even where ranks interleave."""
    runs, seen = defaultdict(list), Counter[str]()
    for section in sections:
        runs[seen[section.layout]].append(section)
        seen[section.layout] += 1
    return list(runs.values())


def _in_turn(sections: list[Section]) -> list[list[Section]]:
    runs: list[list[Section]] = [[]]
    for section in sections:
        if any(earlier.layout == section.layout for earlier in runs[-1]):
            runs.append([])
        runs[-1].append(section)
    return runs


def _named(groups: list[list[Section]]) -> Iterator[Run]:
    commands = [next((section.command for section in group if section.command), "") for group in groups]
    names = [_name(command, group[0]) for command, group in zip(commands, groups, strict=True)]
    uses = Counter(names)
    for number, (command, name, group) in enumerate(zip(commands, names, groups, strict=True), start=1):
        label, work = name, command
        if not name or uses[name] > 1:
            label = f"{name} run {number}".strip()
        if not command and uses[name] > 1:  # nothing says that they ran the same work
            work = label
        yield Run(f"{group[0].source}: {label}", work, group)


def _name(command: str, section: Section) -> str:
    parts = [command]
    if section.rank is not None:
        parts.append(f"rank {section.rank}")
    if section.device:
        parts.append(f"GPU {section.device}")
    return ", ".join(filter(None, parts))


def _has_kernels(section: Section) -> bool:
    return section.events is not None or any(entry.kind == "kernel" for entry in section.entries)
