"""A history's gate passes only what it has checked."""

import json
import random

import numpy as np
import pytest
from builders import kernel_csv, linked_trace, stepped, trace
from histories import commit, day, noisy, table

from analysis import history
from analysis.model.codes import Code

STEADY = noisy([10] * 20)
CRASH = 'Traceback (most recent call last):\n  File "b.py", line 1, in <module>\nRuntimeError: CUDA error\n'


def verdict(*paths, **options):
    """The outcome of a 10% gate, and the codes of its reasons."""
    gate = history(*paths, fail_if_slower=10, **options).gate
    return gate.outcome, *dict.fromkeys(check.reason.code for check in gate.checks_with(gate.outcome) if check.reason)


def folder_of(write, texts, suffix="csv"):
    paths = [write(f"runs/{day(run)}.{suffix}", text) for run, text in enumerate(texts)]
    return paths[0].parent


def repeats(*values):
    return "".join(["case,time_ms\n", *(f"a,{value}\n" for value in values)])


@pytest.mark.parametrize("tail", [[13, 18, 30], [12.8, 15.1, 17.7, 23.8, 29.7]])
def test_a_regression_that_keeps_growing_fails_the_gate(write, tail):
    rng = random.Random(0)
    times = [rng.gauss(10, 0.1) for _ in range(25)] + tail
    rows = "".join(f"2026-01-{day:02},decode,{time:.3f}\n" for day, time in enumerate(times, start=1))
    result = history(write("h.csv", f"date,case,time_ms\n{rows}"), fail_if_slower=10)
    assert result.gate_failed and result.changes["run"].tolist() == ["2026-01-26"]


def test_fewer_but_slower_steps_fail_the_gate_and_name_their_operator(write):
    for night in range(1, 15):
        times = [1000 + night] * 6 if night <= 10 else [1300 + night] * 3
        folder = write(f"nights/2026-03-{night:02}.json", linked_trace(stepped(times))).parent
    result = history(folder, fail_if_slower=10)
    (event,) = result.to_dict()["events"]
    assert result.gate_failed and result.changes["speedup"].tolist() == pytest.approx([0.77, 0.77], abs=0.02)
    assert event["operators"][0]["name"] == "aten::mm"


def test_a_trace_whose_gpu_waits_longer_fails(write):
    traces = (trace([("a", 0, 100 + run / 9), ("b", 200 if run < 8 else 400, 100)]) for run in range(12))
    folder = folder_of(write, traces, "json")
    assert verdict(folder) == ("fail", Code.SERIES_REGRESSED)
    assert verdict(folder, metric="gpu_time") == ("pass",)


@pytest.mark.parametrize(("lacking", "expected"), [(1, "undecided"), (10, "undecided"), (11, "pass")])
def test_a_series_that_the_latest_runs_lack_is_undecided_until_it_is_retired(lacking, expected, write):
    rows = [
        (run, case) for run in range(20) for case in ("prefill", "decode") if case == "prefill" or run < 20 - lacking
    ]
    path = write("h.csv", "date,case,time_ms\n" + "".join(f"{day(run)},{case},{STEADY[run]}\n" for run, case in rows))
    assert verdict(path)[0] == expected
    assert verdict(path, filters="prefill") == ("pass",)
    doubts = [each.code for each in history(path, fail_if_slower=10).diagnostics if each.doubt]
    assert doubts == [Code.SERIES_STOPPED] * (expected == "undecided")


def test_machines_that_take_turns_lack_no_run(write):
    text = table({"a": STEADY}, "date,host,benchmark,time_ms", lambda run: f"{day(run)},{'xyz'[run % 3]}")
    assert verdict(write("h.csv", text)) == ("pass",)


def test_a_case_that_never_worked_is_no_regression(write):
    assert verdict(write("h.csv", table({"a": STEADY, "huge": ["OOM"] * 20}))) == ("pass",)


def test_the_limit_that_a_noisy_series_is_told_would_decide_it(write):
    path = write("h.csv", table({"a": [10, 12, 8] * 8}))
    (check,) = history(path, fail_if_slower=10).gate.checks
    assert check.reason.code == Code.SERIES_TOO_NOISY
    assert history(path, fail_if_slower=check.reason.fields["enough"]).gate_outcome == "pass"


@pytest.mark.parametrize(("column", "factor"), [("latency_ms", 1.3), ("tok/s", 0.7), ("memory_mb", 1.3)])
def test_a_second_column_is_gated(column, factor, write):
    rows = [f"{time},{100 * (factor if run > 15 else 1)}" for run, time in enumerate(STEADY)]
    assert verdict(write("h.csv", table({"a": rows}, f"commit,date,benchmark,time_ms,{column}")))[0] == "fail"


@pytest.mark.parametrize(("factor", "expected"), [(1, "pass"), (0.7, "undecided"), (1.3, "fail")])
def test_a_value_of_unknown_direction_passes_only_if_it_holds_steady(factor, expected, write):
    values = STEADY * np.where(np.arange(20) > 15, factor, 1)
    assert verdict(write("h.csv", table({"a": values}, "commit,date,benchmark,value")))[0] == expected


@pytest.mark.parametrize(("stalled", "expected"), [(1, "pass"), (2, "undecided"), (4, "fail")])
def test_stalls_that_the_median_hides(stalled, expected, write):
    texts = (repeats(*[time] * 4, time * (4 if run >= 20 - stalled else 1)) for run, time in enumerate(STEADY))
    folder = folder_of(write, texts)
    assert verdict(folder) == (expected, *[Code.SERIES_STALLS] * (expected != "pass"))
    assert verdict(folder, statistic="min") == ("pass",)


def test_the_statistic_gives_each_runs_value(write):
    folder = folder_of(write, [repeats(1, 2, 6)] * 6)
    values = [history(folder, statistic=name).points["value"][0] for name in ("min", "median", "mean")]
    assert values == pytest.approx([0.001, 0.002, 0.003])


def test_repeats_that_newly_fail_in_the_last_run_are_undecided(write):
    folder = folder_of(write, [*(repeats(time, time, time) for time in STEADY), repeats(10, "OOM", "OOM")])
    assert verdict(folder) == ("undecided", Code.SERIES_PARTLY_BROKE)


@pytest.mark.parametrize(("empty", "expected"), [(19, ("fail", Code.RUN_BROKE)), (15, ("pass",)), (2, ("pass",))])
def test_a_run_that_left_nothing_fails_until_a_later_run_works(empty, expected, write):
    assert verdict(folder_of(write, ("" if run == empty else repeats(STEADY[run]) for run in range(20)))) == expected


@pytest.mark.parametrize(("crashed", "expected"), [(19, ("fail", Code.RUN_BROKE)), (15, ("pass",))])
def test_a_crash_that_cost_results_fails_until_a_later_run_works(crashed, expected, write):
    texts = (repeats(t, t) + CRASH if run == crashed else repeats(t, t, t) for run, t in enumerate(STEADY))
    assert verdict(folder_of(write, texts, "log")) == expected


@pytest.mark.parametrize(("iters", "expected"), [(100, ("pass",)), (50, ("undecided", Code.SERIES_LESS_WORK))])
def test_less_work_in_the_same_time_is_undecided(iters, expected, write):
    rows = [f"{iters if run > 15 else 100},{time}" for run, time in enumerate(STEADY)]
    assert verdict(write("h.csv", table({"a": rows}, "commit,date,benchmark,iters,total_ms"))) == expected


@pytest.mark.parametrize(("time", "expected"), [(1, ("undecided", Code.EQUAL_WORK_SLOWER)), (0.7, ("pass",))])
def test_a_capture_of_equal_length_with_less_work_is_undecided(time, expected, write):
    work = [(100, own) if run < 16 else (70, own * time) for run, own in enumerate(STEADY)]
    assert verdict(folder_of(write, (kernel_csv({"gemm": (n, round(own * 1e6))}) for n, own in work))) == expected


@pytest.mark.parametrize(("values", "expected"), [([3], "pass"), ([3, 3.1], "pass"), ([3, 4], "undecided")])
def test_a_new_series_passes_while_it_holds_steady(values, expected, write):
    assert verdict(write("h.csv", table({"a": STEADY, "new": ([""] * 20 + values)[-20:]})))[0] == expected


@pytest.mark.parametrize("runs", [range(20), range(19, -1, -1)])
@pytest.mark.parametrize(("blank", "expected"), [(19, ("undecided", Code.RUN_INCOMPLETE)), (18, ("pass",))])
def test_newest_rows_without_values_are_undecided(runs, blank, expected, write):
    values = ["" if run == blank else time for run, time in enumerate(STEADY)]
    assert verdict(write("h.csv", table({"a": values}, runs=runs))) == expected


def test_a_case_that_is_blank_in_every_run_is_no_regression(write):
    assert verdict(write("h.csv", table({"a": STEADY, "b": [""] * 20}))) == ("pass",)


@pytest.mark.parametrize(
    ("name", "expected"),
    [(f"{day(20)}/make.txt", "undecided"), (f"{day(-1)}/make.txt", "pass"), (f"{day(19)}/env2.txt", "pass"),
     ("README.md", "pass")],
)  # fmt: skip
def test_a_newest_folder_without_results_is_undecided(name, expected, write, tmp_path):
    for run, time in enumerate(STEADY):
        write(f"runs/{day(run)}/out.csv", repeats(time))
    write(f"runs/{name}", "Nothing to be done.")
    assert verdict(tmp_path / "runs")[0] == expected


@pytest.mark.parametrize(("crashed", "expected"), [(12, "fail"), (4, "pass")])
def test_a_crash_is_placed_by_the_date_in_its_name(crashed, expected, write, tmp_path):
    for run, time in enumerate(STEADY[:13]):  # the last is the only one in February
        write(f"runs/{day(run):%b%d}.log", CRASH if run == crashed else repeats(time))
    assert verdict(tmp_path / "runs")[0] == expected


def test_a_crash_that_cannot_be_placed_is_undecided(write, tmp_path):
    for run, time in enumerate(STEADY):
        write(f"runs/{commit(run)}.log", CRASH if run == 4 else f"date: {day(run)}\n\n{repeats(time)}")
    assert verdict(tmp_path / "runs") == ("undecided", Code.RUN_MAY_BE_LAST)


@pytest.mark.parametrize("runs", [1, 5])
@pytest.mark.parametrize(("speedup", "expected"), [(500, ("undecided", Code.TOO_FAST)), (50, ("pass",))])
def test_an_absurd_gain_is_undecided_while_it_is_recent(speedup, expected, runs, write):
    times = noisy([10] * 20 + [10 / speedup] * runs)
    assert verdict(write("a.csv", table({"decode": times}))) == expected
    assert verdict(write("b.csv", table({"decode": [*times, *noisy([10 / speedup] * 12)]}))) == ("pass",)


def nights_of_training(write, *, pause=0, steps=60, batch=64):
    """Write twenty nights of a loop. In the last five it may pause between steps, stop early or take larger steps."""
    for night in range(20):
        gap, last, size = (pause, steps, batch) if night >= 15 else (0, 60, 64)
        step_s = 0.1 * (size / 64) ** 0.8 + night % 3 / 1e4
        lines = (
            f"01:00:{n * (step_s + gap):06.3f} step {n}/60 | loss 2.5 | step_time {step_s * 1e3:.2f}ms"
            f" | {size / step_s:.1f} samples/s\n"
            for n in range(1, last + 1)
        )
        folder = write(f"nights/2026-03-{night + 1:02}.log", f"batch_size={size}\n" + "".join(lines)).parent
    return history(folder, fail_if_slower=5)


@pytest.mark.parametrize(
    ("change", "outcome"),
    [({}, "pass"), ({"pause": 0.05}, "undecided"), ({"steps": 25}, "undecided"), ({"batch": 128}, "pass")],
)
def test_training_runs_are_gated_as_in_a_comparison(change, outcome, write):
    assert nights_of_training(write, **change).gate.outcome == outcome


@pytest.mark.parametrize(("errors", "outcome"), [(2, "pass"), (4000, "undecided")])
def test_a_few_earlier_failures_do_not_excuse_many(errors, outcome, write):
    for night in range(20):
        text = f"endpoint,errors,p50_ms\nparse,{errors if night >= 15 else 1},12.0{night % 3}\nsort,0,4.0{night % 2}\n"
        folder = write(f"nights/2026-03-{night + 1:02}.csv", text).parent
    assert history(folder, fail_if_slower=5).gate.outcome == outcome


@pytest.mark.parametrize(("last", "expected"), [(410, ("pass",)), (800, ("undecided", Code.UNREAD_TIMING_WORSE))])
def test_a_worse_timing_outside_the_records_does_not_pass(last, expected, write):
    runs = [
        {"startup_ms": 400 if run < 15 else last, "results": [{"case": "a", "time_ms": time}]}
        for run, time in enumerate(STEADY)
    ]
    folder = folder_of(write, map(json.dumps, runs), "json")
    assert verdict(folder) == expected
    assert verdict(folder, metric="time") == ("pass",)


@pytest.mark.parametrize(
    ("usual", "last", "outcome"),
    [("Change number {}", "Improve error handling", "pass"), ("", "CUDA error", "fail"), ("ok", "timeout", "fail")],
)
def test_a_commit_message_is_no_failure(usual, last, outcome, write):
    messages = [*(usual.format(run) for run in range(19)), last]
    rows = (f"{day(run)},{commit(run)},{messages[run]},a,{time}\n" for run, time in enumerate(STEADY))
    assert verdict(write("h.csv", "date,commit,message,case,time_ms\n" + "".join(rows)))[0] == outcome
