"""The gate on traces whose steps are not all alike, or that do not hold the same work."""

import json

import numpy as np
import pytest
from builders import kinds, launched, linked_trace, span, stepped, trace
from conftest import reason_codes

from analysis import compare, summarize
from analysis.model.codes import Code

US = 1e-6


@pytest.fixture
def pair(write):
    return lambda before, after: (write("a.json", linked_trace(before)), write("b.json", linked_trace(after)))


def doubts(result):
    return " ".join(
        result.to_dict()["comparisons"][0]["doubts"] + [note.message for note in result.notes if note.doubt]
    )


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ([900, 100, 101, 99, 100, 100], [190, 191, 189], "fail"),
        ([900, *[100] * 9], [400, *[135] * 9], "fail"),
        ([100, 100, 100, 150] * 2, [100, 100, 100, 600] * 3, "fail"),
        ([100, 100, 100, 600, 100, 100], [100, 100, 100, 600] * 2, "pass"),
        ([100] * 6, [100, 100, 900, 100, 100], "undecided"),
        ([100] * 6, [900, 800, 100, 100, 100], "undecided"),
    ],
    ids=["warm-up among few", "warm-up in a total", "recurring", "recurring alike", "one spike", "only warm-up"],
)
def test_uneven_steps_hide_no_regression_from_the_gate(write, before, after, outcome):
    old, new = (write(name, linked_trace(stepped(times))) for name, times in (("a.json", before), ("b.json", after)))
    result = compare(old, new, fail_if_slower=10)
    assert result.gate_outcome == outcome
    assert "uneven_steps" in kinds(result[0]) or outcome != "fail"


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["gpu_time", "kernel_time", "busy", "span"])
@pytest.mark.parametrize(
    ("before", "after", "slowdown"),
    [
        ([90, 290] * 5, [190, 590] * 6, "100%"),
        ([90, 290] * 5, [190, 290] * 6, "25%"),
        ([290, 90, 290, 90, 290], [350, 110] * 3, "20%"),
        ([90 + 20 * n for n in range(10)], [120 + 26 * n for n in range(11)], "30%"),
        ([90] * 10, [90, 90, 109, 90, 109] * 3, "8%"),
        ([90] * 5 + [990] + [90] * 4, [110] * 10, "20%"),
        ([990] + [90] * 9, [110] * 10, "20%"),
    ],
    ids=["alternating", "only the short", "odd and even", "growing", "two in five", "a spike before", "warm-up before"],
)
def test_steps_that_differ_by_design_are_no_noise(pair, before, after, slowdown, metric):
    result = compare(*pair(stepped(before), stepped(after)), fail_if_slower=5, metric=metric)
    assert result.gate_outcome == ("undecided" if slowdown == "8%" else "fail")
    assert f" {slowdown} slower" in " ".join(result.gate_reasons) or metric == "span"  # which also holds the gaps


@pytest.mark.slow
@pytest.mark.parametrize("times", [[90, 290] * 4, [90 + 20 * n for n in range(8)], [900, 90, 90, 95, 90, 400, 90, 90]])
@pytest.mark.parametrize("kept", [3, 4, 7])
def test_a_trace_and_its_own_start_hide_no_slowdown(pair, times, kept):
    whole, start = pair(stepped(times), stepped(times[:kept]))
    for sides in ((whole, start), (start, whole)):
        reasons = [check.reason for check in compare(*sides, fail_if_slower=5).gate.checks if check.reason]
        assert not [reason.code for reason in reasons if "steps" in reason.code]


@pytest.mark.slow
def test_noisy_steps_seldom_fail(pair):
    rng = np.random.default_rng(0)
    sides = ([stepped(rng.normal(1000, 30, count).round().tolist()) for count in (5, 7)] for _ in range(30))
    assert sum(compare(*pair(*events), fail_if_slower=5).gate_failed for events in sides) <= 1


def test_steps_are_not_held_against_runs_that_differ_as_much(write):
    for side, levels in (("old", [80, 100, 100, 130]), ("new", [85, 110, 110, 125])):
        for run, level in enumerate(levels):
            folder = write(f"{side}/{run}.json", linked_trace(stepped([900 + run] + [level] * 5))).parent
    assert not compare(folder.parent / "old", folder, fail_if_slower=5).gate_failed


def with_waits(times, waits):
    """Each step launches one kernel, after its wait."""
    events, now = [], 1000
    for step, (time, wait) in enumerate(zip(times, waits, strict=True)):
        events += [span("user_annotation", f"ProfilerStep#{step}", now, wait + time)]
        events += launched("gemm", step + 1, now + wait, now + wait, time)
        now += wait + time
    return events


@pytest.mark.parametrize(("waits", "elapsed"), [([90, 90, 90, 0, 90, 90, 90], 192), ([0, 0, 0, 500, 0, 0, 0], 104)])
def test_the_span_is_its_own_median_and_not_that_of_the_median_step(pair, waits, elapsed):
    (result,) = compare(*pair(with_waits(range(100, 105), [0] * 5), with_waits(range(100, 107), waits)))
    assert result.clocks["candidate_s"].tolist() == pytest.approx([103 * US, 103 * US, elapsed * US])


@pytest.mark.parametrize(("pause", "outcome"), [(100, "fail"), (10, "undecided"), (2, "pass")])
def test_steps_that_take_longer_at_equal_gpu_time_are_gated(pair, pause, outcome):
    result = compare(*pair(stepped([100] * 4), stepped([100] * 4, pause)), fail_if_slower=5)
    assert (result.gate_outcome, result[0].elapsed_speedup) == (outcome, pytest.approx(112 / (112 + pause)))


def test_the_headline_gives_both_times_when_they_disagree(pair, benchbook):
    headline, times, *_ = benchbook("compare", *pair(stepped([100] * 4), stepped([100] * 4, 100))).out.splitlines()
    assert headline == "b.json is 89% slower than a.json in elapsed time per step."
    assert times.startswith("GPU time is 440 µs against 440 µs.")


def test_a_long_first_step_does_not_dilute_longer_waits(pair):
    before, after = (with_waits([9000] + [100] * 6, [0] + [wait] * 6) for wait in (5, 55))
    assert reason_codes(compare(*pair(before, after), fail_if_slower=5)) == [Code.STEPS_SLOWER]


@pytest.mark.parametrize(("prefill", "codes"), [(600, [Code.FIRST_STEPS_SLOWER]), (410, [])])
def test_a_slower_prefill_is_seen_among_many_steps(pair, prefill, codes):
    sides = pair(stepped([400] + [100] * 60), stepped([prefill] + [100] * 60))
    assert reason_codes(compare(*sides, fail_if_slower=5)) == codes


def with_work_outside(steps, between, once=0):
    """Steps of 100 µs that start every 400 µs. A kernel runs `between` them, and another `once` before them."""
    events = launched("setup", 999, 0, 2, once) if once else []
    for step in range(steps):
        now = 1000 + 400 * step
        events += [
            span("user_annotation", f"ProfilerStep#{step}", now, 110),
            *launched("k", 2 * step + 1, now, now + 2, 100),
        ]
        events += launched("eval", 2 * step + 2, now + 120, now + 122, between) if between else []
    return events


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ((5, 0), (6, 60), "undecided"),
        ((6, 30), (5, 60), "undecided"),
        ((5, 60), (6, 60), "pass"),
        ((6, 0, 900), (4, 0, 900), "pass"),
    ],
    ids=["new", "longer", "unchanged", "done once"],
)
def test_work_between_steps_is_gated(pair, before, after, outcome):
    assert (
        compare(*pair(with_work_outside(*before), with_work_outside(*after)), fail_if_slower=5).gate_outcome == outcome
    )


def capture(calls, time, period):
    return trace([("k", period * call, time) for call in range(calls)], steps=0)


@pytest.mark.parametrize(
    ("after", "total", "outcome"),
    [
        ((50, 20, 20), 0.5, "undecided"),
        ((50, 10, 20), 1, "undecided"),
        ((50, 10, 10), 1, "pass"),
        ((200, 10, 10), 1, "undecided"),
        ((200, 20, 20), 0.5, "fail"),
    ],
    ids=["slower kernels", "longer waits", "shorter capture", "more calls", "more and slower"],
)
def test_captures_without_steps_are_compared_for_equal_work(write, after, total, outcome):
    result = compare(write("a.json", capture(100, 10, 10)), write("b.json", capture(*after)), fail_if_slower=5)
    assert (result[0].work_ratio, result[0].speedup.total) == pytest.approx((after[0] / 100, total))
    assert (result.gate_outcome, "call_counts" in kinds(result[0])) == (outcome, True)


def test_another_gpu_leaves_the_gate_undecided(write):
    sides = (write(f"{gpu}.json", linked_trace(stepped([100] * 3), gpu)) for gpu in ("A100", "H100"))
    assert reason_codes(compare(*sides, fail_if_slower=5)) == [Code.OPEN_DOUBT]


@pytest.mark.slow
def test_real_jobs(shared):
    entries = [entry for entry in json.loads((shared / "traces/jobs.json").read_text()) if "baseline" in entry]
    assert entries
    for entry in entries:
        result = compare(shared / entry["baseline"], shared / entry["file"], fail_if_slower=5)
        found = result.to_dict()["comparisons"][0]
        found |= {"gate_fails": result.gate_failed, "speedup_for_equal_work": found["speedup"]["total"]}
        assert {key: found[key] for key in entry["expected"]} == pytest.approx(entry["expected"], rel=2e-3)


def test_launches_without_a_duration_fail_unless_the_baseline_has_them_too(pair):
    whole, lacking = pair(stepped([100]), [*stepped([50]), {**launched("k", 9, 0, 0, 1)[1], "dur": None}])
    assert compare(whole, lacking, fail_if_slower=5).gate_reasons == (f"{lacking} is broken (untimed launches)",)
    assert not compare(lacking, lacking, fail_if_slower=5).gate_failed


def test_a_trace_whose_buffers_filled_up_leaves_the_gate_undecided(write):
    whole = linked_trace(stepped([100] * 3))
    warning = ["Exceeded max GPU buffer count (33 >= 33) - terminating tracing"]
    sides = write("a.json", whole), write("b.json", json.dumps(json.loads(whole) | {"WARNING": warning}))
    assert reason_codes(compare(*sides, fail_if_slower=5)) == [Code.OPEN_DOUBT]


def test_a_failed_allocation_is_a_doubt(pair):
    failure = {"ph": "i", "cat": "cpu_instant_event", "name": "[OutOfMemory]", "ts": 1010, "args": {"Bytes": 1 << 40}}
    assert "ran out of memory" in doubts(compare(*pair(stepped([100]), [*stepped([100]), failure])))


def test_the_operator_that_lost_most_is_a_finding(pair):
    (result,) = compare(*pair(stepped([100]), stepped([300], kernel="worse")))
    (finding,) = (each for each in result.findings if each.kind == "slower_operator")
    assert (finding.title, "worse in place of gemm" in finding.evidence) == ("aten::mm is 3.0× slower", True)
    assert "slower_operator" not in kinds(compare(*pair(stepped([100]), stepped([104])))[0])


def overlapping_steps():
    """Each step starts a copy at once, and computes only when the step before has ended."""
    events = []
    for step in range(5):
        now = 1000 + 200 * step
        events += [span("user_annotation", f"ProfilerStep#{step}", now, 200)]
        events += [
            *launched("prefetch", 2 * step + 1, now, now + 2, 5),
            *launched("k", 2 * step + 2, now + 5, now + 150, 200),
        ]
    return events


def test_overlapping_steps_have_no_false_warm_up_or_idle_cause(write):
    path = write("a.json", linked_trace(overlapping_steps()))
    assert summarize(path).traced.steps["remark"].tolist() == [""] * 5
    one = summarize(path, filters="step=2")
    assert "idle" not in kinds(one)
    assert "For 143.0 µs of the idle time, the GPU runs work that is left out." in one.exclusions[0].message


def test_warm_up_in_half_of_a_trace_is_a_doubt_if_it_hides_slower_steps(pair):
    baseline = stepped([990, 590, 90, 90])
    result = compare(*pair(baseline, stepped([890, 590, 130, 130])), fail_if_slower=5)
    assert "later half is 40% slower" in doubts(result) and Code.LATER_STEPS_SLOWER in reason_codes(result)
    assert not doubts(compare(*pair(baseline, stepped([890, 590, 92, 92]))))


def test_growing_steps_of_unequal_counts_are_a_doubt(pair):
    times = [90 + 5 * n for n in range(30)]
    assert "the candidate's median is about as fast" in doubts(compare(*pair(stepped(times[:10]), stepped(times))))


def test_a_trace_that_lost_kernels_does_not_pass(pair):
    def capture(duration, kept):
        pairs = [launched("gemm", n + 1, 200 * n, 200 * n + 2, duration) for n in range(20)]
        return [launch for launch, _ in pairs] + [kernel for _, kernel in pairs[:kept]]

    assert Code.KERNELS_LOST in reason_codes(compare(*pair(capture(100, 20), capture(101, 12)), fail_if_slower=5))
