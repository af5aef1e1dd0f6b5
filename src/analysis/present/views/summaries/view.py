"""A summary as blocks: its profiles, then its measurements."""

from collections.abc import Iterator

from analysis.present.blocks import Block, Text
from analysis.present.views import sweeps
from analysis.present.views.notes import cautions, finding_texts
from analysis.present.views.readings import reading_lines
from analysis.present.views.summaries import measurements, profiles
from analysis.results.summary import Summary


def answer(summary: Summary) -> Iterator[Block]:
    """The headline, its doubts and one figure. Profiles lead if there are any."""
    has_gpu_time = summary.profiles["gpu_time_s"].notna().any()
    if len(summary.profiles):
        yield Text(profiles.headline(summary), "lead")
        yield from profiles.first_lead(summary)
    winners = list(sweeps.sentences(summary.sweeps, "plain" if has_gpu_time else "lead"))
    yield from winners
    if summary.metric and len(summary.cases) and summary.metric.name != "wall_time":
        yield Text(
            measurements.headline(summary.case_values, summary.metric), "plain" if has_gpu_time or winners else "lead"
        )
    elif not len(summary.profiles) and not summary.metric:
        yield Text("Every run in these logs is recorded as broken.", "lead")
    yield from (Text(note.message, "caution") for note in summary.exclusions)
    yield from cautions(summary.findings, summary.notes)
    yield from reading_lines(summary)
    if has_gpu_time and (summary.kernels["kind"] != "unlisted").any():
        yield profiles.headline_chart(summary)
    elif summary.metric and len(summary.cases):
        yield sweeps.headline_chart(summary.sweeps) or measurements.headline_chart(summary.case_values, summary.metric)


def findings(summary: Summary, top: int) -> Iterator[Block]:
    """What the profiles mean."""
    if texts := list(finding_texts(summary.findings, top, name_profiles=len(summary.profiles) > 1)):
        yield Text("Findings", "heading")
        yield from texts


def evidence(summary: Summary, top: int, brief: bool = False) -> Iterator[Block]:
    """The figures and tables behind the answer."""
    yield from profiles.evidence(summary, top, brief)
    yield from sweeps.evidence(summary.sweeps, top, brief)
    if summary.metric and len(summary.cases):
        yield from measurements.evidence(summary, summary.metric, top, brief)
