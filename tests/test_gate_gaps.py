"""Breakage and regressions that lie outside the compared numbers."""

import pytest
from conftest import FIXTURES

from analysis import InputError, compare, load

RUNS = "model,run,time_ms\n" + "".join(f"gpt,{run},80.{run}\n" for run in range(5))
TWO_RESULTS = "model,ttft_ms,{}\nresnet,12.1,{}\nbert,30.2,{}\n"
PYTEST = "Name (time in us)  Min  Mean\ntest_a  {0}.0 (1.0)  {0}.5 (1.0)\ntest_b  20.0 (1.0)  20.5 (1.0)\n"
MARKDOWN = "| Model | Latency (ms) |\n|---|---|\n| resnet | 12.1 |\n| bert | {} |\n| gpt | 79.8 |\n"
GO = "BenchmarkAdd-8  100  12.5 ns/op\n"
NAMED = "forward: 12.5 ms\n"
LAST_WORDS = ["Bus error (core dumped)", "Terminated", "slurmstepd: error: *** JOB 7 CANCELLED DUE TO TIME LIMIT ***"]
CHECKED = "| Model | Latency (ms) | Check |\n|---|---|---|\n| resnet | 12.1 | ✅ |\n| bert | 30.2 | {} |\n"
PER_GPU = "model,tokens_per_gpu_per_sec\nbert,{}\n"
JMH = "Benchmark  Mode  Cnt  Score  Error  Units\nB.find  avgt  25  {}  ms/op\n"


def gated(write, old, new):
    return compare(write("a.txt", old), write("b.txt", new), fail_if_slower=5)


def doubts(result):
    return [note.message for note in result.notes if note.doubt]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (RUNS, RUNS[: RUNS.index("gpt,2")] + "Segmentation fault (core dumped)\n", "a run that broke"),
        (MARKDOWN.format(30.5), MARKDOWN.format("timeout (60 s)"), "bert is broken"),
        (GO * 4 + "PASS\n", GO * 2 + "signal: killed\nFAIL\tx/y\t12.1s\n", "a run that broke"),
        *((NAMED * 4, NAMED * 2 + f"{end}\n", "a run that broke") for end in LAST_WORDS),
        (CHECKED.format("✅"), CHECKED.format("❌"), "bert is broken"),
        (PER_GPU.format(1000.5), PER_GPU.format(800.5), "25.0% slower"),
        (MARKDOWN.format(30.5), MARKDOWN.format(">60 s"), "bert is broken"),
        (
            TWO_RESULTS.format("tokens_per_s", 9.5, 8.5),
            TWO_RESULTS.format("tokens_per_s", 9.6, "OOM"),
            "bert is broken",
        ),
        (PYTEST.format(9), PYTEST.format(1) + "\nFAILED test_x.py::test_a - AssertionError\n", "test_a is broken"),
        (JMH.format("≈ 10⁻⁴"), JMH.format("0.500 ± 0.010"), "B.find"),
    ],
)
def test_the_gate_fails(write, old, new, reason):
    assert reason in gated(write, old, new).gate_reasons[0]


def test_a_profiled_program_that_died_before_its_last_launches(write):
    whole = (FIXTURES / "ncu-text.txt").read_text()
    cut = whole[: whole.rindex("\n", 0, whole.rindex(", Context"))]
    result = gated(write, whole, f"==ERROR== The application returned an error code (11).\n{cut}\n")
    assert "a run that broke" in result.gate_reasons[0]


@pytest.mark.parametrize(
    ("column", "before", "after", "is_doubt"),
    [("tokens_per_s", 900.5, 450.5, True), ("tokens_per_s", 900.5, 820.5, False), ("loss", 2.31, "nan", True)],
)
def test_a_result_that_the_gate_does_not_cover(write, column, before, after, is_doubt):
    old, new = TWO_RESULTS.format(column, before, before), TWO_RESULTS.format(column, before + 0.01, after)
    result = gated(write, old, new.replace("12.1", "12.2"))
    assert not result.gate_failed
    assert ["does not cover" in text and "bert" in text for text in doubts(result)] == [True] * is_doubt


@pytest.mark.parametrize(
    "form", ["epoch {0} done, loss 0.{0}7\neval: 12.{0} ms\n", "step {0} | loss 0.{0}7 | eval: 12.{0} ms\n"]
)
def test_progress_names_no_case(write, form):
    table = load(write("train.log", "".join(map(form.format, range(1, 6))))).measurements
    assert table.drop(columns=["value", "line"]).drop_duplicates()["name"].tolist() == ["eval"] and len(table) == 5


@pytest.mark.parametrize(("every", "is_doubt"), [(6, True), (59, False)])
def test_slow_repeats_that_a_median_hides(write, every, is_doubt):
    old, new = (
        "".join(f"step: {n % 7 / 10 + (10 if n % every else slow)} ms\n" for n in range(60)) for slow in (10, 30)
    )
    assert any("the median hides" in note.message for note in gated(write, old, new)[0].notes) == is_doubt


def test_named_lines_beside_a_table_get_a_note(write):
    logs = load(write("a.log", "case,time_s\na,1.5\n\nfinal step time: 100 ms\n"))
    assert any("final step time: 100 ms" in note.message for note in logs.notes)


def test_a_printed_torch_measurement_is_refused(write):
    text = "<torch.utils.benchmark.utils.common.Measurement object at 0x7f0b>\nmul(x, x)\n  Median: 231.79 us\n"
    with pytest.raises(InputError, match="Print them with Compare"):
        load(write("a.txt", text))


LOGGED = "2026-03-01 10:00:0{0},123 INFO trainer: epoch 0 step {0} loss 0.84{0} lr 1.3e-02\n"


@pytest.mark.parametrize(
    "output",
    [LOGGED, "trainer: step {0} loss 0.84{0}\n", "loss: 0.847{0}\n", "step: {0}\n", "10:00:00 INFO db: c{0}\n"],
)
def test_output_between_go_repeats_does_not_part_them(output, write):
    def log(time, first):
        return "".join(f"{output.format(first + n)}BenchmarkAdd-8  100  {time}.{n} ns/op\n" for n in range(5))

    result = gated(write, log(10, 0), log(20, 5))
    assert (result.gate_failed, result[0].cases["candidate_repeats"].tolist()) == (True, [5])


@pytest.mark.parametrize(
    ("delimiter", "output"),
    [(" ", LOGGED), (",", LOGGED), ("  ", LOGGED), (" ", "epoch 0 step {0} loss 0.84{0} lr 1.3e-02\n")],
)
def test_training_lines_below_a_table_are_no_cases(delimiter, output, write):
    table = "case time_ms\nmm 10.5\nadd 3.5\n".replace(" ", delimiter)
    logs = load(write("a.log", table + "".join(map(output.format, range(6)))))
    assert logs.measurements["value"].tolist() == pytest.approx([10.5e-3, 3.5e-3])
    assert not any(note.doubt for note in logs.notes)


@pytest.mark.parametrize("row", ["epoch 1 batch 32,2.5", "2026-03-01 10:00:01,2.5"])
def test_a_case_may_be_named_like_such_a_line(row, write):
    assert len(load(write("a.csv", f"case,time_ms\nbaseline,1.5\n{row}\n")).measurements) == 2


PREFIXES = [
    "2025-03-01 12:00:00,013 - my.trainer - INFO - ",
    "2025-03-01 12:00:00,013 trainer INFO ",
    "[2025-03-01 12:00:00,013][__main__][INFO] - ",
    "INFO:root:",
    "I0301 12:00:50.000950 1234 train.py:88] ",
    "[rank0]:[I301 12:00:50.000950 ProcessGroupNCCL.cpp:886] ",
]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("text", [GO, "case,time_ms\nmm,1.5\nadd,2.5\n"])
def test_a_loggers_prefix_changes_nothing(prefix, text, write):
    logged = "".join(prefix + line for line in text.splitlines(keepends=True))
    (result,) = gated(write, text, logged)
    assert (set(result.cases["speedup"]), len(result.unmatched)) == ({1.0}, 0)


@pytest.mark.parametrize("form", ["{},{}\n", "| {} | {} |\n", "{:<10}  {:>8}\n"], ids=["csv", "markdown", "aligned"])
@pytest.mark.parametrize(
    "output",
    [
        *(f"{prefix}step 13 loss=0.67 lr=3e-4 step_time=18.2 ms\n" for prefix in PREFIXES),
        "done; mean time looks fine\n",
        '{"level": "info", "req": "17ec", "latency_ms": 65.42}\n',
        '{"level": "info", "message": "saved"}\nsaving\n' * 9,
        GO,
    ],
)
def test_no_output_cuts_a_table_short(form, output, write):
    def log(last):
        return form.format("case", "time_ms") + form.format("mm", 1.5) + output + form.format("add", last)

    assert gated(write, log(2.5), log(5.5)).gate_reasons[0].startswith(("add", "case=add", "time of add"))


def test_megatrons_lines_do_not_displace_a_table(write):
    lines = "".join(
        f" iteration {n:>8}/ 500 | elapsed time per iteration (ms): 37.{n} | lm loss: 8.2E-01 |\n" for n in range(9)
    )
    logs = load(write("a.log", f"{lines}case time_ms\nmm 10.5\nadd 3.5\n{lines}"))
    assert logs.measurements["value"].tolist() == pytest.approx([10.5e-3, 3.5e-3])
