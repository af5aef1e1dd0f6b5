"""A gate looks at the timings of a training log that are not its steps'."""

import pytest

from analysis import compare

BAR = "Validation: 100%|##########| 50/50 [00:{:02.0f}<00:00,  {:.2f}it/s]\n"


def training_log(*, steps=60, above="", beside="", between="", below=""):
    """Return a log of steps of 0.2 s, with other text above, on, between and below their lines."""
    lines = (
        f"step {n} | loss 2.5 | step_time {200 + n % 3:.1f}ms{beside}\n" + (between if n % 20 == 0 else "")
        for n in range(1, steps + 1)
    )
    return above + "".join(lines) + below


def outcome(write, old, new, **options):
    return compare(write("old.log", old), write("new.log", new), fail_if_slower=5, **options).gate_outcome


@pytest.mark.parametrize(
    ("place", "form", "before", "after", "expected"),
    [
        ("beside", " | data_time {}ms", 5.0, 60.0, "undecided"),
        ("beside", " | data_time {}ms", 1.0, 3.0, "pass"),
        ("beside", " | eta {}s", 10, 90, "pass"),
        ("between", "validation took {} s\n", 1.0, 3.0, "undecided"),
        ("between", "validation took {} s\n", 3.0, 1.0, "pass"),
        ("between", "saved checkpoint in {} ms\n", 10.0, 30.0, "pass"),
        ("below", "Total training time: {} s\n", 14.0, 20.0, "undecided"),
        ("below", "Total training time: 0:00:{}\n", 14, 20, "undecided"),
        ("below", "Total training time: {} s\n", 600.0, 610.0, "pass"),
        ("below", "Inference latency: {} ms\n", 10.0, 14.0, "undecided"),
        ("below", "Inference throughput: {} samples/s\n", 3200.0, 2300.0, "undecided"),
        ("below", "Inference throughput: {} samples/s\n", 2300.0, 3200.0, "pass"),
        ("above", "Loaded the data in {} s\n", 5.0, 50.0, "pass"),
    ],
)
def test_other_timings_that_got_worse_leave_the_gate_undecided(place, form, before, after, expected, write):
    old, new = (training_log(**{place: form.format(value)}) for value in (before, after))
    assert outcome(write, old, new) == expected
    assert outcome(write, old, new, metric="time") == "pass"


def test_a_slower_progress_bar_between_the_steps_leaves_the_gate_undecided(write):
    old, new = (training_log(between=BAR.format(seconds, 50 / seconds)) for seconds in (2, 8))
    assert outcome(write, old, new) == "undecided"


@pytest.mark.parametrize("steps", [30, 120])
def test_a_total_for_another_number_of_steps_is_no_slowdown(steps, write):
    old, new = (training_log(steps=own, below=f"Total time: {own * 0.2 + 3:.1f} s\n") for own in (60, steps))
    assert outcome(write, old, new) == "pass"


def test_a_higher_rate_in_any_unit_is_no_slowdown(write):
    old, new = (training_log(beside=f" | TFLOP/s: {rate}") for rate in (100.0, 200.0))
    assert outcome(write, old, new) == "pass"


@pytest.mark.parametrize(("rate", "expected"), [(1000.0, "undecided"), (2010.0, "pass")])
def test_a_servers_rate_of_prompt_tokens_is_checked(rate, expected, write):
    form = "Avg prompt throughput: {} tokens/s, Avg generation throughput: 500.0 tokens/s, Running: 8 reqs\n"
    assert outcome(write, form.format(2000.0) * 9, form.format(rate) * 9) == expected


def test_logs_that_leave_out_the_same_timings_share_one_note(write, benchbook):
    paths = [write(f"{wait}.log", training_log(beside=f" | data_time {wait}ms")) for wait in (5.0, 6.0)]
    assert benchbook("compare", *paths, "--all").out.count("Only whole steps") == 1


@pytest.mark.parametrize(("ms", "expected"), [(80.0, "undecided"), (41.0, "pass")])
def test_a_slower_loop_of_validation_leaves_the_gate_undecided(ms, expected, write):
    old, new = (
        training_log(below="".join(f"[val] step {n}/200 loss 2.4 time {own} ms/step\n" for n in range(20, 201, 20)))
        for own in (40.0, ms)
    )
    assert outcome(write, old, new) == expected


@pytest.mark.parametrize(("rate", "expected"), [(660.5, "undecided"), (1900.5, "pass")])
def test_a_rate_between_the_steps_has_room_for_noise(rate, expected, write):
    old, new = (training_log(between=f"validation: acc 0.81, {own} img/s\n") for own in (2000.5, rate))
    assert outcome(write, old, new) == expected


def stamped_log(steps, closing_s=None):
    """Return a log with timestamps that passes midnight after its last step, and may close with one more line."""
    lines = [f"23:59:{n * 0.2:06.3f} step {n} loss 2.5 step_time {200 + n % 3:.1f}ms\n" for n in range(1, steps + 1)]
    return "".join(lines) + (f"00:00:{closing_s:06.3f} Done\n" if closing_s else "")


@pytest.mark.parametrize(
    ("steps", "closing_s", "expected"),
    [(250, 30, "undecided"), (250, 6, "pass"), (150, None, "undecided"), (250, None, "pass")],
)
def test_a_slower_or_missing_end_leaves_the_gate_undecided(steps, closing_s, expected, write):
    assert outcome(write, stamped_log(250, 5), stamped_log(steps, closing_s)) == expected


def test_a_server_that_starts_to_fail_requests_fails_the_gate(write):
    form = 'Avg generation throughput: 500.0 tokens/s\nINFO: 10.0.0.1:80 - "POST /v1/completions HTTP/1.1" {}\n'
    assert outcome(write, form.format("200 OK") * 9, form.format("500 Internal Server Error") * 9) == "fail"


def test_logs_with_equal_steps_are_copies_only_if_their_text_is_equal(write):
    texts = [training_log().replace("loss 2.5", f"loss {loss}") for loss in (2.5, 2.6, 2.6, 2.7)]
    for run, text in enumerate(texts):
        folder = write(f"runs/run{run}.log", text).parent
    assert compare(folder, folder)[0].cases["baseline_runs"].tolist() == [3]
