"""Assemble a profiler's sections into runs, and each run into profiles that count nothing twice."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis import units
from analysis.kernels.rules import Classifier
from analysis.model import Note
from analysis.readers.found import Entry, Section
from analysis.readers.timeline import reduce_timeline


def split_runs(sections: list[Section]) -> list[list[Section]]:
    """Group one file's sections: a run has each layout once."""
    by_banner = defaultdict(list)
    for section in sections:
        by_banner[section.tool, section.banner, section.rank].append(section)
    runs: list[list[Section]] = []
    for group in by_banner.values():
        layouts = Counter(section.layout for section in group)
        # If every run has every table, the nth of each belong together, even where ranks interleave.
        regular = len(set(layouts.values())) == 1
        numbered, seen = defaultdict[int, list[Section]](list), Counter[str]()
        current = 0
        for section in group:
            if regular:
                current = seen[section.layout]
                seen[section.layout] += 1
            elif any(earlier.layout == section.layout for earlier in numbered[current]):
                current += 1
            numbered[current].append(section)
        runs += numbered.values()
    return runs


@dataclass
class Profiles:
    """Collects the rows of the profile tables."""

    classify: Classifier
    kernels: list[tuple[Any, ...]] = field(default_factory=list)
    profiles: list[dict[str, Any]] = field(default_factory=list)
    activity: list[pd.DataFrame] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add_run(self, sections: list[Section], label: str, run: str) -> None:
        chosen = self._choose(sections)
        entries = [(section, entry) for section, kinds in chosen for entry in section.entries if entry.kind in kinds]
        traces = [(section, kinds) for section, kinds in chosen if section.events is not None]
        lead = next((section for section, kinds in chosen if "kernel" in kinds), sections[0])
        devices = _events_by_device(traces)
        has_summed_gpu_time = any(entry.kind != "host" for _, entry in entries)
        if has_summed_gpu_time and devices:
            message = "Part of the GPU time comes from a summary table, so the timeline leaves it out."
            self.notes.append(Note(message, lead.source))
        # Summed rows cannot be told apart by device, so among several they make a profile of their own.
        if not devices or (has_summed_gpu_time and len(devices) > 1):
            devices = {"": None} | devices
        for device, events in devices.items():
            name = f"{label}, GPU {device}" if device and len(devices) > 1 else label
            gpu = lead.gpus.get(device) or next(iter(lead.gpus.values()), "")
            profile: dict[str, Any] = {
                "profile": name,
                "run": run,
                "tool": lead.tool,
                "gpu": gpu,
                "rank": lead.rank,
                "device": device or lead.device,
            }
            profile |= {
                "world_size": lead.world_size,
                "steps": lead.steps,
                "ranges": lead.ranges,
                "source": lead.source,
                "line": lead.line,
            }
            if events is not None:
                profile |= self._add_events(name, events, lead)
            for section, entry in entries:
                self._add_entry(name, section.source, entry)
            entries = []
            self.profiles.append(profile)
        if not has_summed_gpu_time and not traces:
            message = "Holds host API calls only, and no GPU time. Export the kernel table as well."
            self.notes.append(Note(message, lead.source, lead.line))

    def _choose(self, sections: list[Section]) -> list[tuple[Section, set[str]]]:
        """One section for each kind of time. A trace wins if it agrees with the summary, as it has a timeline."""
        totals = [_totals(section) for section in sections]
        chosen: dict[int, set[str]] = defaultdict(set)
        for kind in ("kernel", "copy", "graph", "host"):
            offers = [index for index, total in enumerate(totals) if kind in total]
            if not offers:
                continue
            reference = min(offers, key=lambda index: sections[index].events is not None)
            agreeing = [i for i in offers if math.isclose(totals[i][kind], totals[reference][kind], rel_tol=2e-3)]
            best = max(agreeing, key=lambda index: sections[index].events is not None)
            chosen[best] |= {kind, "unlisted"}
            for index in offers if kind != "host" else ():
                if index != best:
                    own, counted = (units.duration(totals[i][kind]) for i in (index, best))
                    message = (
                        f"Not counted again: this run's {kind} time is {own} here and {counted} in the table used."
                    )
                    self.notes.append(
                        Note(message, sections[index].source, sections[index].line, index not in agreeing)
                    )
        return [(sections[index], kinds) for index, kinds in sorted((chosen or {0: {"unlisted"}}).items())]

    def _add_entry(self, profile: str, source: str, entry: Entry) -> None:
        traits = self.classify(entry.name, entry.kind)
        self.kernels.append((
            profile, traits.name, traits.short_name, entry.name, entry.kind, traits.category, traits.tensor_core,
            traits.startup, traits.rule, entry.calls, entry.time_s, source, entry.line,
        ))  # fmt: skip

    def _add_events(self, profile: str, events: pd.DataFrame, lead: Section) -> dict[str, float]:
        names, kinds = events["name"].cat, events["kind"].cat
        group = names.codes.to_numpy(int) * len(kinds.categories) + kinds.codes.to_numpy()
        calls, sums = np.bincount(group), np.bincount(group, events["time_s"])
        is_communication = np.zeros(len(calls), dtype=bool)
        firsts = events[~pd.Series(group, events.index).duplicated()]
        for code, name, kind, line in zip(
            pd.unique(group), firsts["name"], firsts["kind"], firsts["line"], strict=True
        ):
            self._add_entry(profile, lead.source, Entry(name, kind, calls[code], sums[code], line))
            is_communication[code] = self.classify(name, kind).category == "communication"
        start, time = events["start_s"].to_numpy(float), events["time_s"].to_numpy(float)
        # Start times that were printed too coarsely would show events at once that ran in turn.
        if np.isnan(start).any() or (len(start) > 2 and len(pd.unique(start[:1000])) <= len(start[:1000]) / 4):
            self.notes.append(Note("The start times are missing or too coarse for a timeline.", lead.source, lead.line))
            return {}
        memory, communication = (events["kind"] == "copy").to_numpy(), is_communication[group]
        lanes = {"compute": ~(memory | communication), "communication": communication, "memory": memory}
        totals, activity = reduce_timeline(start, time, lanes)
        self.activity.append(activity.assign(profile=profile))
        return totals


def _totals(section: Section) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for entry in section.entries:
        totals[entry.kind] += entry.time_s
    if section.events is not None:
        kinds = section.events["kind"].cat
        calls, sums = np.bincount(kinds.codes), np.bincount(kinds.codes, section.events["time_s"])
        totals.update({kinds.categories[code]: sums[code] for code in np.flatnonzero(calls)})
    return totals


def _events_by_device(traces: list[tuple[Section, set[str]]]) -> dict[str, pd.DataFrame | None]:
    tables = []
    for section, kinds in traces:
        assert section.events is not None
        events = section.events
        tables.append(events if kinds >= set(events["kind"].cat.categories) else events[events["kind"].isin(kinds)])
    if not tables:
        return {}
    events = tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
    events = events.astype({"name": "category", "kind": "category"})
    devices = sorted(events["device"].unique(), key=lambda device: device.zfill(12))
    if "peer" in events:  # a copy names two agents; the one that runs kernels is its GPU
        gpus = set(events.loc[events["kind"] == "kernel", "device"])
        own = events["device"].isin(gpus) | events["peer"].isna()
        events = events.assign(
            device=events["device"].astype(str).where(own, events["peer"].astype(str)) if gpus else ""
        )
        devices = sorted(events["device"].unique())
    if len(devices) == 1:
        return {devices[0]: events}
    return {device: events[events["device"] == device] for device in devices}
