"""Find a log's loops, choose the main one, and give its steps as the samples of one run."""

import math
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic
from analysis.model.loop import LOOP_FORMAT, LOOP_LABEL, Batch, Loop
from analysis.model.run import Crash
from analysis.model.sample import Statistic
from analysis.read.files import LogFile
from analysis.read.lines.document import Document
from analysis.read.lines.kinds import BAR, crash_reason
from analysis.read.loops.fields import Role
from analysis.read.loops.fragments import join_fragments_to_series
from analysis.read.loops.layout import Purpose, is_step_table_header
from analysis.read.loops.points import Points, median_ignoring_nan, points_of_each_loop
from analysis.read.loops.scan import ScannedLog, scan_for_loop_lines
from analysis.read.loops.steady import LoopAfterWarmUp, LoopPointTimes, measure_after_warm_up, weighted_mean
from analysis.read.loops.timing import (
    ROUGH,
    Timing,
    batch_sizes,
    most_trusted_rate,
    most_trusted_timing,
    timing_from_timestamps,
)
from analysis.read.loops.unread import unread_timings
from analysis.read.parse_result import ParseResult
from analysis.read.tables.table import TextTable

_FEWEST_POINTS = 3
_SURE_STEPS, _SURE_POINTS = 5, 50  # lines make a loop without any word such as `loss`, if they count steps, or anything
_MOST_LOOPS = 50  # the longest of a log
_MINOR = 0.2  # of the points of the longest loop
_BESIDE_TABLE = 20  # points; a shorter loop above a table of timings is taken for its warm-up
_NAMED_TIMINGS = 6  # in the note on those that are not compared
_OTHER_PASS = 1.1  # times
_OTHER_RATE = 1.5  # times
_PRECISE_CLOCK = 0.01  # of the loop's duration
_NO_HEADER = re.compile(r"\d\.\d|[=\"]|\([^)]*$|\)\)|^[^(]*\)")  # a value, or a piece of code
_SERVER_ERROR = re.compile(r'"POST \S+ HTTP/[\d.]+" 5\d\d\b')
_TRAINS = re.compile(r"(?i)train|epoch|step|iter")


class _MeasuredLoop(NamedTuple):
    """A loop, with what it was measured from. It goes `by_rate` if its rate is more trusted than its time."""

    points: Points
    timing: Timing
    steady: LoopAfterWarmUp
    by_rate: bool


def read(file: LogFile, document: Document, read_tables: Callable[[Document], list[ParseResult]]) -> list[ParseResult]:
    """Return the loops of a log, or else what `read_tables` finds in it. A progress bar is never a row of a table."""
    scanned = scan_for_loop_lines(file)
    scanned = scanned._replace(series=join_fragments_to_series(scanned.series))
    found = _measure_timed_loops(scanned, document.source)
    without_bars = document.with_lines_blanked(index for index, _ in document.search(BAR))
    if not found or found[0].points.series.kind.purpose == Purpose.SETUP:
        return read_tables(without_bars)
    is_short = len(found[0].points.steps) < _FEWEST_POINTS and not found[0].points.series.kind.is_bar
    may_be_aside = (
        not _is_log_mainly_about_loop(found[0], scanned)
        or (
            is_short
            and _has_timings(read_tables(without_bars.with_lines_blanked(_line_indexes_of_loop(found[0], document))))
        )
        or _has_table_of_results(without_bars, found[0], read_tables)
    )
    if not (may_be_aside and _has_timings(tables := read_tables(without_bars))):
        return [_build_loops_result(document, found, scanned)]
    if _is_long_training_loop(found[0], scanned):  # a slowdown in either must show
        rest = without_bars.with_lines_blanked(_line_indexes_of_loop(found[0], document))
        return [_build_loops_result(document, found, scanned), *read_tables(rest)]
    return tables


def _is_long_training_loop(main: _MeasuredLoop, scanned: ScannedLog) -> bool:
    is_long = main.points.series.is_learning and len(main.points.steps) >= _BESIDE_TABLE
    return is_long and not main.points.series.last.is_record and _is_log_mainly_about_loop(main, scanned)


def _has_timings(results: list[ParseResult]) -> bool:
    return any(parsed.samples or any(table.suggests_timings for table in parsed.tables) for parsed in results)


def _line_indexes_of_loop(found: _MeasuredLoop, document: Document) -> list[int]:
    return np.flatnonzero(np.isin(np.asarray(document.numbers), found.points.series.lines)).tolist()


def _measure_timed_loops(scanned: ScannedLog, source: str) -> list[_MeasuredLoop]:
    """Return the loops that have a time or a rate, the main one first."""
    counted = [
        points for series in scanned.series for points in points_of_each_loop(series) if _has_enough_points(points)
    ]
    counted = sorted(counted, key=lambda points: -len(points.steps))[:_MOST_LOOPS]
    batch = _stated_batch_size(scanned)
    with np.errstate(all="ignore"):
        found = [loop for points in counted if (loop := _measure_loop(points, batch, scanned, source))]
    most = max((len(each.points.steps) for each in found if each.points.series.kind.purpose == Purpose.MAIN), default=0)

    def distrust(each: _MeasuredLoop) -> tuple[object, ...]:
        series, loop = each.points.series, each.steady.loop
        kind = series.kind
        is_telling = (
            series.is_learning
            or kind.counter == "report"
            or (kind.is_bar and (not kind.title or _TRAINS.search(kind.title)))
        )
        is_minor = len(each.points.steps) < _MINOR * most and not kind.is_bar
        is_clock = each.timing.origin in ("timestamps", "progress bar") and not each.by_rate
        order = ("step", "report", "epoch").index(kind.counter)
        return (
            kind.purpose,
            not is_telling,
            order,
            is_minor,
            is_clock,
            -np.nan_to_num(loop.steps * loop.mean_step_time_s),
        )

    return sorted(found, key=distrust)


def _has_enough_points(points: Points) -> bool:
    """Say whether there are enough points to be sure of a loop. One line of a bar stands for many steps."""
    series = points.series
    if series.kind.is_bar or series.kind.counter == "report":
        return True
    rises = len(points.steps) - points.passes
    return rises >= _FEWEST_POINTS - 1 or (rises > 0 and series.is_learning)


def _measure_loop(points: Points, batch: Batch, scanned: ScannedLog, source: str) -> _MeasuredLoop | None:
    series, kind = points.series, points.series.kind
    batch = batch if kind.purpose == Purpose.MAIN and kind.counter != "epoch" else Batch()
    timing = most_trusted_timing(points, batch)
    rate = most_trusted_rate(points, timing.times, batch)
    by_rate = rate.is_printed and (timing.is_indirect or not timing.origin)
    if not timing.origin and not by_rate:
        return None
    is_start = (points.counter == 0) & np.isnan(timing.times) & (points.counter[-1] == series.values(Role.STEPS))
    track = LoopPointTimes(
        series.lines, points.steps * ~is_start, timing.times, rate.values
    )  # `0/900` to `900/900` is 900
    names = source, kind.title or kind.counter, kind.counter
    steady = measure_after_warm_up(track, names, rate.unit, by_rate=by_rate, by_steps=kind.is_bar)
    sizes, thing = batch_sizes(points, batch)
    loop = replace(
        steady.loop,
        timed_by=timing.origin,
        clock_step_time_s=_mean_step_time_from_timestamps(points, steady.warm_up_points),
        batch=Batch(median_ignoring_nan(sizes), thing),
        steps_planned=median_ignoring_nan(series.values(Role.STEPS)),
        has_epochs=points.passes > 1,
        share_done=_share_of_planned_steps_done(points, scanned),
    )
    return _MeasuredLoop(points, timing, steady._replace(loop=loop), by_rate)


def _stated_batch_size(scanned: ScannedLog) -> Batch:
    """Return the work in a step by the log's settings, or else by the two rates that a Trainer prints at its end."""
    for thing in ("tokens", "samples"):
        if thing in scanned.settings:
            return Batch(scanned.settings[thing][0], thing)
    for series in scanned.series:
        if series.kind.counter == "report" and series.values(Role.STEP_RATE)[-1] > 0:
            return Batch(series.values(Role.RATE)[-1] / series.values(Role.STEP_RATE)[-1], "samples")
    return Batch()


def _mean_step_time_from_timestamps(points: Points, start: int) -> float:
    clock = timing_from_timestamps(points)
    is_precise = clock.rounding / _FEWEST_POINTS < _PRECISE_CLOCK
    return weighted_mean(clock.times[start:], points.steps[start:]) if is_precise else math.nan


def _share_of_planned_steps_done(points: Points, scanned: ScannedLog) -> float:
    """Return how much of its plan a loop did. Its last line may come some steps before its end."""
    series = points.series
    gap = 0 if series.kind.is_bar else median_ignoring_nan(points.steps)
    of_pass = min((points.counter[-1] + gap) / series.values(Role.STEPS)[-1], 1.0)
    epoch, epochs = series.values(Role.EPOCH)[-1], series.values(Role.EPOCHS)[-1]
    for other in scanned.series if points.passes > 1 and not epochs > 0 else ():  # as Keras prints `Epoch 2/10`
        if other.kind.counter == "epoch" and other.fields(Role.STEPS):
            epoch, epochs = other.values(Role.STEP)[-1], other.values(Role.STEPS)[-1]
    return float((epoch - 1 + np.nan_to_num(of_pass, nan=1)) / epochs if epochs > 0 else of_pass)


def _is_log_mainly_about_loop(main: _MeasuredLoop, scanned: ScannedLog) -> bool:
    """Say whether a loop is surely the log's subject. A benchmark may count its repeats too, or show a bar."""
    series, points = main.points.series, main.points
    if series.kind.counter == "report":
        return True
    if series.kind.is_bar:
        return any(other.is_learning for other in scanned.series) or bool(_TRAINS.search(series.kind.title))
    if series.is_learning:
        return not (series.last.is_record and (_restarts_within_epoch(main) or _has_rows_repeating_step(main, scanned)))
    is_named = not {"step", "update", "timesteps", "tick"}.isdisjoint(series.kind.title.lower().split())
    is_step = is_named or main.timing.origin.startswith("running total")
    return points.passes == 1 and len(points.steps) >= (_SURE_STEPS if is_step else _SURE_POINTS)


def _has_rows_repeating_step(found: _MeasuredLoop, scanned: ScannedLog) -> bool:
    """Say whether a header's rows repeat a step. Ranks do not print tables together, so those are cases."""
    series = found.points.series
    is_below_header = is_step_table_header(series.kind.timed_by)
    return is_below_header and any(
        len(own.lines) > len(series.lines) for own in scanned.series if own.kind == series.kind
    )


def _restarts_within_epoch(found: _MeasuredLoop) -> bool:
    """Say whether a counter starts again although no epoch does."""
    points = found.points
    epochs = points.series.values(Role.EPOCH)[points.starts_pass]
    return points.passes > 1 and not (np.diff(epochs) > 0).all()


def _has_table_of_results(
    document: Document, main: _MeasuredLoop, read_tables: Callable[[Document], list[ParseResult]]
) -> bool:
    """Say whether there is a table of timings with a header of its own, which the loop does not print as it goes."""
    lines = main.points.series.lines
    rest = document.without(range(index, index + 1) for index in _line_indexes_of_loop(main, document) or [0])
    results = (parsed for parsed in read_tables(rest) if not any(note.doubt for note in parsed.diagnostics))
    tables = [table for parsed in results for table in parsed.tables if _is_plainly_a_table(table)]
    places = {int(place) for table in tables for place in np.searchsorted(lines, table.row_lines)}
    is_preamble = places == {0} and len(lines) >= _SURE_POINTS
    return bool(tables) and len(places - {0, len(lines)}) <= 1 and not is_preamble


def _is_plainly_a_table(table: TextTable) -> bool:
    """Say whether a table has a header and a column of timings right below it, unlike code or a timer's lines."""
    rows = table.row_lines
    is_compact = bool(rows) and table.line < rows[0] and rows[-1] - table.line <= 2 * len(rows) + 1
    has_timings = any(column.suggests_timings and column.sampled_cells for column in table.columns)
    return is_compact and has_timings and not any(_NO_HEADER.search(column.header) for column in table.columns)


def _build_loops_result(document: Document, found: list[_MeasuredLoop], scanned: ScannedLog) -> ParseResult:
    """Return all loops, with samples for the main one. Loops that differ from it only in their title are cases too."""
    first = found[0]
    parsed = ParseResult(document.source, [range(len(document.lines))], has_repeats=True, format=LOOP_FORMAT)
    mains = [each for each in found if each is first or _is_comparable_loop(each, first)]
    checksum = zlib.crc32("\n".join(document.lines).encode(errors="replace"))
    last_line = max((document.numbers[index] for index, line in document.visible() if line.strip()), default=0)
    for each in found:
        loop = each.steady.loop
        if any(each is main for main in mains):
            labels = {LOOP_LABEL: loop.counter} | ({"name": loop.title} if len(mains) > 1 else {})
            gpus, ends_log = int(scanned.settings.get("gpus", (0, 0))[0]), each.points.series.lines[-1] >= last_line
            loop = replace(loop, labels=labels, gpus=gpus, ends_log=bool(ends_log), text_checksum=checksum)
            add_samples(parsed, each.steady, labels)
            _add_settings(parsed, each, labels, scanned)
            _add_doubts(parsed, each)
            _add_doubt_if_lines_of_a_step_disagree(parsed, each, scanned)
            _add_failed_requests(parsed, loop, document)
        parsed.loops.append(loop if loop.labels else _as_secondary_loop(each, first.steady.loop))
    series = [each.points.series for each in found]
    if unread := unread_timings(document, list(zip(parsed.loops, series, strict=True))):
        names = [timing.name for timing in unread[:_NAMED_TIMINGS]]
        parsed.add_note(Code.TIMES_OF_PARTS, first.steady.loop.line, names=names, timings=unread)
    if first.by_rate:
        parsed.main_metrics.append("rate")
    last_lines = max((each.points.series.lines[-2:] for each in mains), key=lambda lines: int(lines[-1]))
    parsed.crashes += _first_crash_after(document, int(last_lines[0]))
    return parsed


def _as_secondary_loop(found: _MeasuredLoop, main: Loop) -> Loop:
    """Return a loop with a title of its own, and without a rate that rests on the main loop's batch size."""
    loop = found.steady.loop
    if loop.title == main.title and loop.steps_planned > 0:
        loop = replace(loop, title=f"another loop of {loop.steps_planned:,.0f}")
    return loop if found.points.series.fields(Role.RATE) else replace(loop, rate=math.nan, rate_unit="")


def add_samples(parsed: ParseResult, steady: LoopAfterWarmUp, labels: dict[str, str]) -> None:
    """Add a loop's times and rates after warm-up as the samples of one case."""
    for metric, (values, lines) in steady.samples.items():
        unit = "s" if metric == "time" else steady.loop.rate_unit
        for value, line in zip(values.tolist(), lines.tolist(), strict=True):
            parsed.add_sample(labels, metric, value, unit, Statistic.SAMPLE, line)


def _is_comparable_loop(other: _MeasuredLoop, main: _MeasuredLoop) -> bool:
    own, mains = other.points.series.kind, main.points.series.kind
    is_alike = own._replace(title="") == mains._replace(title="") and own.title != mains.title and not own.is_bar
    has_same_fields = other.points.series.columns.keys() == main.points.series.columns.keys()
    is_as_telling = other.points.series.is_learning == main.points.series.is_learning
    return is_alike and has_same_fields and is_as_telling and len(other.points.steps) >= _MINOR * len(main.points.steps)


def _add_settings(parsed: ParseResult, found: _MeasuredLoop, labels: dict[str, str], scanned: ScannedLog) -> None:
    """Add the parts of the workload that the loop's rate does not account for."""
    loop = found.steady.loop
    names = [] if loop.rate_unit else ["batch size", "gradient accumulation"]
    for name in [] if loop.rate_unit.startswith("tokens") else [*names, "sequence length"]:
        if name in scanned.settings:
            parsed.add_setting(labels, name, *scanned.settings[name])
    if (requests := median_ignoring_nan(found.points.series.values(Role.REQUESTS))) > 0:
        parsed.add_setting(labels, "running requests", requests, loop.line)


def _add_failed_requests(parsed: ParseResult, loop: Loop, document: Document) -> None:
    """Add the requests that a server's access lines show to have failed. Its rate does not show them."""
    failed = [index for index, _ in document.search(_SERVER_ERROR)] if loop.counter == "report" else []
    if failed:
        parsed.add_failure(loop.labels, "failed requests", document.numbers[failed[0]], count=len(failed))


def _add_doubts(parsed: ParseResult, found: _MeasuredLoop) -> None:
    points, timing, loop = found.points, found.timing, found.steady.loop
    if timing.rounding > ROUGH and not found.by_rate:
        parsed.add_note(Code.ROUGH_STEP_TIME, loop.line, doubt=True, rounding=timing.rounding)
    if timing.assumed:
        fields = {"name": timing.origin, "steps": int(timing.assumed), "gap": median_ignoring_nan(points.steps)}
        parsed.diagnostics.append(Diagnostic(Code.ASSUMED_STEP_TIME, loop.source, loop.line, True, **fields))
    if (timing.is_indirect or timing.is_divided) and _may_count_samples_not_steps(points):
        parsed.add_note(Code.MAY_COUNT_SAMPLES, loop.line, doubt=True, rise=median_ignoring_nan(points.steps))
    if points.series.last.has_diverged:
        parsed.add_note(Code.LOSS_DIVERGED, int(points.series.lines[-1]), doubt=True)
    are_passes_runs = not points.starts_pass.all() and not points.series.kind.is_bar
    has_passes_for_warm_up = points.starts_pass[: found.steady.warm_up_points].sum() >= _FEWEST_POINTS
    if _restarts_within_epoch(found) and (are_passes_runs or has_passes_for_warm_up):
        times = [median_ignoring_nan(own) for own in np.split(timing.times, np.flatnonzero(points.starts_pass)[1:])]
        if max(times) > _OTHER_PASS * min(times):
            parsed.add_note(
                Code.UNEQUAL_PASSES, loop.line, doubt=True, passes=len(times), least=min(times), most=max(times)
            )


def _add_doubt_if_lines_of_a_step_disagree(parsed: ParseResult, found: _MeasuredLoop, scanned: ScannedLog) -> None:
    """Add a doubt if the lines that repeat a step have other rates than its first. Those of ranks would agree."""
    kept, loop = found.points.series, found.steady.loop
    whole = next((series for series in scanned.series if series.kind == kept.kind), kept)
    if found.by_rate and len(whole.lines) > len(kept.lines) and kept.kind.counter != "report" and not kept.kind.is_bar:
        first, every = (median_ignoring_nan(series.values(Role.RATE)) for series in (kept, whole))
        if max(first, every) > _OTHER_RATE * min(first, every):
            parsed.add_note(Code.LINES_OF_STEP_DISAGREE, loop.line, doubt=True, counter=loop.counter)


def _may_count_samples_not_steps(points: Points) -> bool:
    """Say whether a counter without a name rises by 640 or the like. People print every 100 or 500 steps instead."""
    kind, rise = points.series.kind, median_ignoring_nan(points.steps)
    is_unnamed = not kind.is_bar and not re.search(r"(?i)step|iter|batch|update", kind.title)
    return is_unnamed and rise % 16 == 0 and f"{rise:.0f}".rstrip("0") not in ("1", "2", "4", "5", "25")


def _first_crash_after(document: Document, line: int) -> Iterator[Crash]:
    """Yield the first crash from this line on. The loop outlived earlier ones, and those at exit are harmless."""
    for index in np.flatnonzero(np.asarray(document.numbers) >= line).tolist():
        reason = crash_reason(document.lines[index])
        if reason and not (index and "Exception ignored" in document.lines[index - 1]):
            yield Crash(reason, document.source, document.numbers[index], is_certain=True)
            return
