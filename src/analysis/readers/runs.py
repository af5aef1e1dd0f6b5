"""Assemble a profiler's sections into runs, and each run into profiles that count nothing twice."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis.kernels.rules import Classifier
from analysis.model import Note
from analysis.readers.events import by_device, has_usable_starts, of_kinds, sum_events, time_by_kind
from analysis.readers.found import Entry, Section
from analysis.readers.timeline import reduce_timeline
from analysis.units import duration

_ABOUT_A_RUN = ("tool", "rank", "world_size", "steps", "ranges", "source", "line")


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
        traces = [of_kinds(section.events, kinds) for section, kinds in chosen if section.events is not None]
        traces = [events for events in traces if len(events)]
        lead = next((section for section, kinds in chosen if "kernel" in kinds), sections[0])
        has_summed_gpu_time = any(entry.kind != "host" for _, entry in entries)
        if has_summed_gpu_time and traces:
            self._note("Part of the GPU time comes from a summary table, so the timeline leaves it out.", lead)
        elif not (has_summed_gpu_time or traces):
            self._note("Holds host API calls only, and no GPU time. Export the kernel table as well.", lead)
        devices: dict[str, pd.DataFrame | None] = dict(by_device(traces)) if traces else {"": None}
        if has_summed_gpu_time and len(devices) > 1:  # summed rows cannot be told apart by device
            devices = {"": None} | devices
        for device, events in devices.items():
            name = f"{label}, GPU {device}" if device and len(devices) > 1 else label
            gpu = lead.gpus.get(device) or next(iter(lead.gpus.values()), "")
            profile = {"profile": name, "run": run, "gpu": gpu, "device": device or lead.device}
            timeline = {} if events is None else self._add_events(name, events, lead)
            self.profiles.append({key: getattr(lead, key) for key in _ABOUT_A_RUN} | profile | timeline)
            for section, entry in entries:
                self._add_entry(name, section.source, entry)
            entries = []

    def _choose(self, sections: list[Section]) -> list[tuple[Section, set[str]]]:
        """One section for each kind of time. A trace wins if it agrees with the summary, as it has a timeline."""
        totals = [_totals(section) for section in sections]
        chosen: dict[int, set[str]] = defaultdict(set)
        for kind in ("kernel", "copy", "graph", "host"):
            offers = {index: total[kind] for index, total in enumerate(totals) if kind in total}
            if not offers:
                continue
            reference = offers[min(offers, key=lambda index: sections[index].events is not None)]
            agreeing = [index for index, time in offers.items() if math.isclose(time, reference, rel_tol=2e-3)]
            best = max(agreeing, key=lambda index: sections[index].events is not None)
            chosen[best] |= {kind, "unlisted"}
            for index, time in offers.items():
                if index != best and kind != "host":
                    times = f"{duration(time)} here and {duration(offers[best])} in the table used"
                    message = f"Not counted again: this run's {kind} time is {times}."
                    self._note(message, sections[index], doubt=index not in agreeing)
        return [(sections[index], kinds) for index, kinds in sorted((chosen or {0: {"unlisted"}}).items())]

    def _note(self, message: str, section: Section, doubt: bool = False) -> None:
        self.notes.append(Note(message, section.source, section.line, doubt))

    def _add_entry(self, profile: str, source: str, entry: Entry) -> None:
        traits = self.classify(entry.name, entry.kind)
        self.kernels.append((
            profile, traits.name, traits.short_name, entry.name, entry.kind, traits.category, traits.tensor_core,
            traits.startup, traits.rule, entry.calls, entry.time_s, source, entry.line,
        ))  # fmt: skip

    def _add_events(self, profile: str, events: pd.DataFrame, lead: Section) -> dict[str, float]:
        entries, group = sum_events(events)
        for entry in entries:
            self._add_entry(profile, lead.source, entry)
        if not has_usable_starts(events):
            self._note("The start times are missing or too coarse for a timeline.", lead)
            return {}
        memory = np.array([entry.kind == "copy" for entry in entries])[group]
        communication = np.array([self.classify(e.name, e.kind).category == "communication" for e in entries])[group]
        lanes = {"compute": ~(memory | communication), "communication": communication, "memory": memory}
        totals, activity = reduce_timeline(events["start_s"].to_numpy(float), events["time_s"].to_numpy(float), lanes)
        self.activity.append(activity.assign(profile=profile))
        return totals


def _totals(section: Section) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for entry in section.entries:
        totals[entry.kind] += entry.time_s
    return totals if section.events is None else totals | time_by_kind(section.events)
