"""The gate: what fails it, what does not, and how it says so."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from builders import kernel_csv, times_csv
from conftest import FIXTURES, ROOT, reason_codes

from analysis import InputError, compare
from analysis.model.codes import Code
from analysis.report.publish.writing import FolderUpdate

COMMAND = [Path(sys.executable).with_name("benchbook"), "compare", ROOT / "data/examples/repeats.csv", "--baseline"]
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


@pytest.fixture
def gate(write):
    def run(old, new, fail_if_slower=5, **options):
        return compare(write("old", old), write("new", new), fail_if_slower=fail_if_slower, **options)

    return run


@pytest.mark.parametrize(
    "cell",
    ["OOM", "CUDA out of memory", "timed out", ">600s (timeout)", "RuntimeError", "segfault", "NaN", "inf", "0", "-1",
     "DNF", "nan ms", "0.1 (FAILED)", "#DIV/0!", "❌", "gibberish"],
)  # fmt: skip
@pytest.mark.parametrize(
    "layout", ["case,time_ms\na,1.5\nb,{}\n", "case  time_ms\nb     {}\na     1.5\n", "case,time_ms\nb,{}\n"]
)
def test_a_case_that_broke_fails_and_a_repaired_one_passes(cell, layout, gate):
    if layout.count("\n") == 2 and cell == "gibberish":
        cell = "failed"  # with no number in it, a table shows only by a known word
    result = gate(layout.format("2.5"), layout.format(cell))
    assert [reason.split(" (")[0] for reason in result.gate_reasons] == ["b is broken"]
    assert result[0].broken[["case", "side"]].to_numpy().tolist() == [["b", "candidate"]]
    if "1.5" in layout:
        assert not gate(layout.format(cell), layout.format("2.5")).gate_failed
        assert not gate(layout.format(cell), layout.format(cell)).gate_failed


@pytest.mark.parametrize(
    ("column", "fine", "broken"),
    [
        ("status", "ok", "CRASHED"),
        ("exit_code", "0", "137"),
        ("success", "True", "False"),
        ("failed", "0", "1"),
        ("error", "", "cannot allocate"),
        ("notes", "no errors", "killed after 3 steps"),
        ("how", "pass", "fail"),
        ("status", "0", "139"),
        ("status", "Completed", "Requeued"),
        ("http_status", "200", "503"),
        ("ExitCode", "0:0", "0:9"),
        ("is_success", "yes", "no"),
        ("signal", "", "SIGSEGV"),
        ("stderr", "", "Segmentation fault"),
        ("err_msg", "", "boom"),
        ("failed_requests", "2", "900"),
        ("n_failed", "0", "9"),
        ("error_rate", "0%", "98%"),
        ("success_rate", "100%", "3%"),
    ],
)
def test_a_column_may_say_that_a_quick_run_broke(column, fine, broken, gate):
    table = f"case,time_s,{column}\na,1.5,{fine}\nb,{{}},{{}}\n"
    assert gate(table.format(9, fine), table.format(1, broken)).gate_failed
    assert not gate(table.format(9, fine), table.format(1, fine)).gate_failed


def test_a_json_record_of_a_run_that_broke(gate):
    first = '{"name": "a", "time_ms": 3, "status": "ok"}\n'
    assert gate(
        first + '{"name": "b", "time_ms": 3, "status": "ok"}\n', first + '{"name": "b", "status": "oom"}\n'
    ).gate_failed


@pytest.mark.parametrize(
    "broken",
    ['"error": {"type": "OOM"}', '"errors": ["OOM"]', '"times_ms": [3, null, null]'],
)
def test_json_records_tell_of_failures_in_many_ways(broken, gate):
    records = '{{"name": "a", "times_ms": [3, 3, 3]}}\n{{"name": "b", {}}}\n'
    assert gate(records.format('"times_ms": [3, 3, 3]'), records.format(broken)).gate_failed


@pytest.mark.parametrize(
    ("last_run", "fails"),
    [
        ("a: 10.7 ms\nTraceback (most recent call last):\nRuntimeError: CUDA out of memory\n", True),
        ("./bench.sh: line 3:  4711 Segmentation fault (core dumped) ./bench\n", True),
        ("", True),
        ("Traceback (most recent call last):\n  retrying\na: 10.7 ms\nb: 30.7 ms\n", False),
    ],
)
def test_a_run_in_a_folder_that_crashed(last_run, fails, write, tmp_path):
    for side, run in itertools.product(("old", "new"), range(3)):
        write(f"{side}/{run}.txt", f"a: 10.{run} ms\nb: 30.{run} ms\n")
    write("new/3.txt", last_run)
    old, new = tmp_path / "old", tmp_path / "new"
    assert compare(old, new, fail_if_slower=5).gate_reasons == (f"{new}/3.txt is a run that broke",) * fails
    assert [compare(new, side, fail_if_slower=5).gate_failed for side in (old, new)] == [False, False]


@pytest.mark.parametrize("start", ["", "case,time_s\na,1\n"])
def test_a_log_that_ends_in_a_crash(start, write, benchbook):
    paths = write("old", "case,time_s\na,1\nb,2\n"), write("new", f"{start}Segmentation fault (core dumped)\n")
    run = benchbook("compare", *paths, "--fail-if-slower", 5)
    assert (run.status, "broke before its end: “Segmentation fault”" in run.out) == (1, True)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (RUNS, RUNS[: RUNS.index("gpt,2")] + "Segmentation fault (core dumped)\n", "a run that broke"),
        (GO * 4 + "PASS\n", GO * 2 + "signal: killed\nFAIL\tx/y\t12.1s\n", "a run that broke"),
        *((NAMED * 4, NAMED * 2 + f"{end}\n", "a run that broke") for end in LAST_WORDS),
    ],
)
def test_last_words_after_some_repeats_fail_the_gate(write, old, new, reason):
    assert reason in gated(write, old, new).gate_reasons[0]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (MARKDOWN.format(30.5), MARKDOWN.format("timeout (60 s)"), "bert is broken"),
        (MARKDOWN.format(30.5), MARKDOWN.format(">60 s"), "bert is broken"),
        (CHECKED.format("✅"), CHECKED.format("❌"), "bert is broken"),
        (
            TWO_RESULTS.format("tokens_per_s", 9.5, 8.5),
            TWO_RESULTS.format("tokens_per_s", 9.6, "OOM"),
            "bert is broken",
        ),
    ],
)
def test_a_cell_that_tells_of_a_timeout_or_failure_fails_the_gate(write, old, new, reason):
    assert reason in gated(write, old, new).gate_reasons[0]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [(PYTEST.format(9), PYTEST.format(1) + "\nFAILED test_x.py::test_a - AssertionError\n", "test_a is broken")],
)
def test_a_quicker_benchmark_whose_test_failed_fails_the_gate(write, old, new, reason):
    assert reason in gated(write, old, new).gate_reasons[0]


@pytest.mark.parametrize(("old", "new", "reason"), [(PER_GPU.format(1000.5), PER_GPU.format(800.5), "25% slower")])
def test_a_lower_rate_per_gpu_fails_the_gate(write, old, new, reason):
    assert reason in gated(write, old, new).gate_reasons[0]


@pytest.mark.parametrize(("old", "new", "reason"), [(JMH.format("≈ 10⁻⁴"), JMH.format("0.500 ± 0.010"), "B.find")])
def test_a_rise_from_a_score_too_small_to_print_fails_the_gate(write, old, new, reason):
    assert reason in gated(write, old, new).gate_reasons[0]


def test_a_profiled_program_that_died_before_its_last_launches_fails_the_gate(write):
    whole = (FIXTURES / "ncu-text.txt").read_text()
    cut = whole[: whole.rindex("\n", 0, whole.rindex(", Context"))]
    result = gated(write, whole, f"==ERROR== The application returned an error code (11).\n{cut}\n")
    assert "a run that broke" in result.gate_reasons[0]


@pytest.mark.parametrize(
    ("column", "before", "after", "outcome"),
    [
        ("tokens_per_s", 900.5, 450.5, "fail"),
        ("tokens_per_s", 900.5, 820.5, "undecided"),
        ("tokens_per_s", 900.5, 890.5, "pass"),
        ("loss", 2.31, "nan", "undecided"),
    ],
)
def test_a_second_result_is_gated_too(write, column, before, after, outcome):
    old, new = TWO_RESULTS.format(column, before, before), TWO_RESULTS.format(column, before + 0.01, after)
    result = gated(write, old, new.replace("12.1", "12.2"))
    assert result.gate_outcome == outcome
    assert ["bert" in reason for reason in result.gate_reasons] == [True] * (outcome != "pass")


@pytest.mark.parametrize(("every", "codes"), [(6, [Code.STALLS]), (60, [])])
def test_stalls_that_a_median_hides_never_pass_if_they_recur(write, every, codes):
    old, new = (
        "".join(f"step: {n % 7 / 10 + (10 if n % every else slow)} ms\n" for n in range(60)) for slow in (10, 30)
    )
    assert reason_codes(gated(write, old, new)) == codes


@pytest.mark.parametrize(
    "table",
    [
        "name,queries_sec\na,{}\n",
        "name,samplesPerSecond\na,{}\n",
        "name,duration_s,rps\na,30.0{:.1},{}\n",
        "Results (higher is better)\nname,score\na,{}\n",
        "Benchmark  Cnt  Score  Units\nFoo.a        5   {}  ops/s\n",
        '[{{"name": "a", "unit": "ops/s", "value": {}, "range": "± {}"}}]',
        "name=a throughput={}\n",
        "a: {} it/s, on average  # noisy\n",
    ],
)
def test_a_rate_that_halves_fails_however_it_is_written(table, gate):
    old, new = (table.format(rate, rate) for rate in ("2040", "1020"))
    assert (gate(old, new)[0].speedup.geomean, gate(new, old).gate_failed) == (0.5, False)


def test_a_case_fails_if_it_breaks_more_often(gate):
    def runs(broken):
        return times_csv({"a": ["OOM"] * broken + [1.5] * (4 - broken)})

    assert gate(runs(1), runs(3)).gate_reasons == ("a is broken (OOM, in 3 of 4 runs)",)
    assert [gate(runs(1), runs(broken)).gate_failed for broken in (0, 1)] == [False, False]


def test_a_broken_side_of_one_table(write):
    wide, long = "case,old_ms,new_ms\na,1,OOM\n", "impl,case,ms\nold,a,1\nnew,a,OOM\n"
    assert [compare(write("t", text), baseline="old", fail_if_slower=5).gate_failed for text in (wide, long)] == [
        True
    ] * 2


def test_copies_alone_are_broken_only_beside_kernels(gate):
    copies = {"[CUDA memcpy HtoD]": (1, 900)}
    assert gate(kernel_csv(copies | {"k": (1, 50)}), kernel_csv(copies)).gate_reasons == (
        "the run is broken (no kernels)",
    )
    assert not gate(kernel_csv(copies), kernel_csv(copies)).gate_failed


@pytest.mark.parametrize("row", ["", "b,\n", "b,n/a\n", "b,skipped\n"])
def test_an_absent_case_is_undecided_and_fails_if_all_are_required(row, gate):
    sides = "case,time_s\na,1\nb,2\n", f"case,time_s\na,1\n{row}new,5\n"
    result = gate(*sides)
    assert (result.gate_outcome, reason_codes(result)) == ("undecided", [Code.CASE_ABSENT])
    assert gate(*sides, fail_if_slower=None, require_all=True).gate_reasons == (
        "b has no result to compare in the candidate",
    )


def test_each_case_is_gated_on_its_own_main_metric(gate):
    table = "case,value,unit\nload,5,ms\nstream,{},tokens/s\nheap,{},MB\n"
    assert not gate(table.format(10, 10), table.format(20, 5)).gate_failed
    result = gate(table.format(10, 10), table.format(5, 30))
    assert [each.metric.name for each in result] == ["time", "rate", "memory"]
    assert result.gate_reasons == (
        "memory of heap is 200% worse (limit 5%)",
        "rate of stream is 100% slower (limit 5%)",
    )


def test_other_metrics_are_gated_when_asked_for(gate):
    table = "case,time_ms,mem_mb,accuracy\na,5,{},{}\n"
    old, new = table.format(100, 0.9), table.format(150, 0.45)
    assert (len(gate(old, new)), gate(old, new).gate_failed) == (1, False)
    assert [each.speedup.geomean for each in gate(old, new, metric="all")] == pytest.approx([1, 2 / 3, 0.5])
    assert [each.metric.name for each in gate(old, new, metric=["memory", "time"])] == ["memory", "time"]
    assert not gate(new, old, metric="all").gate_failed


@pytest.mark.parametrize(
    ("thresholds", "failing"),
    [
        ([], ["b", "a"]),
        (["b=50"], ["a"]),
        (["case=b=50%", "a=20"], []),
        (["time=50"], []),
        (["metric=time=50", "b=1"], ["b"]),
        ({"*": 15}, ["b"]),
    ],
)
def test_thresholds(thresholds, failing, gate):
    result = gate(times_csv({"a": [10], "b": [10]}), times_csv({"a": [11], "b": [13]}), thresholds=thresholds)
    assert [reason.split()[0] for reason in result.gate_reasons] == failing


def test_a_threshold_that_fits_nothing_or_is_none(gate):
    sides = times_csv({"a": [10]}), times_csv({"a": [11]})
    for text in ("decod=1", "decode", "decode=fast", "=5", "a=-1", "a=nan"):
        with pytest.raises(InputError, match="threshold"):
            gate(*sides, thresholds=text)


def test_reasons_come_worst_first(write, benchbook):
    old, new = times_csv(dict.fromkeys("abcd", (10,))), times_csv({"a": [12], "b": [30], "c": ["OOM"]})
    run = benchbook(
        "compare", write("a", old), write("b", new), "--fail-if-slower", 5, "--require-all", "--format", "json"
    )
    assert (run.status, [reason[0] for reason in run.json["gate"]["reasons"]]) == (1, ["c", "b", "a", "d"])


def test_a_confirmed_change_under_the_threshold_is_no_alarm(write, benchbook):
    times = [100 + run / 100 for run in range(8)]
    paths = write("a", times_csv({"a": times})), write("b", times_csv({"a": [time * 1.02 for time in times]}))
    (case,) = benchbook("compare", *paths, "--fail-if-slower", 5, "--format", "json").json["comparisons"][0]["cases"]
    assert (case["verdict"], case["within_threshold"]) == ("slower", True)
    run = benchbook("compare", *paths, "--fail-if-slower", 5)
    assert (run.status, run.out.count("within threshold"), "!" in run.out) == (0, 2, False)


def test_a_trade_off_is_called_one(write, benchbook):
    path = write(
        "t.md", "| metric | old | new |\n|-|-|-|\n| p99 (ms) | 50 | 100 |\n| throughput (req/s) | 200 | 300 |\n"
    )
    headline = benchbook("compare", path, "--baseline", "old").out.splitlines()[0]
    assert headline == "new is 2.0× slower than old in p99, but 50% faster in rate."


def test_markdown_mentions_nobody(write, benchbook):
    paths = (write(side, times_csv({"@octocat": [time]})) for side, time in (("a", 1), ("@team", 2)))
    out = benchbook("compare", *paths, "--fail-if-slower", 5, "--format", "markdown").out
    assert out.count("@") == out.count("@&#8203;") > 2


@pytest.mark.slow
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", ">/dev/full 2>/dev/full"])
def test_output_that_cannot_be_written_exits_with_2(redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "old", "--fail-if-slower", "5"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)


@pytest.mark.parametrize(("limit", "status"), [("5", 1), ("50", 0)])
def test_a_closed_pipe_is_silent_and_leaves_the_gates_status(limit, status):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [*COMMAND, "old", "--fail-if-slower", limit], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (status, b"")


def test_a_fault_of_our_own_is_not_a_failed_gate(benchbook, monkeypatch):
    monkeypatch.setattr("analysis.cli.parse", lambda *_, **__: 1 / 0)
    assert benchbook("compare", "a", "b", "--fail-if-slower", 5).status == 2


@pytest.mark.parametrize("writes", range(4))
@pytest.mark.parametrize("earlier", [None, {"a": b"0", "gone": b"0"}])
def test_a_run_killed_while_writing_does_not_block_the_next(writes, earlier, tmp_path, monkeypatch):
    def update_until_killed(files):
        real, done = Path.replace, []

        def replace(draft, path):
            if len(done) == writes:
                raise KeyboardInterrupt
            done.append(real(draft, path))

        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(Path, "replace", replace)
            FolderUpdate(tmp_path, files).apply()

    if earlier:
        FolderUpdate(tmp_path, earlier).apply()
    for version in (b"1", b"2"):
        update_until_killed(dict.fromkeys(["a", "b", "tables/c"], version))
    FolderUpdate(tmp_path, dict.fromkeys(["a", "b", "tables/c"], b"3")).apply()
    left = {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".json"}
    assert left == dict.fromkeys("abc", b"3")


def runs_csv(**cases):
    rows = (f"{name},{run},{time}\n" for name, times in cases.items() for run, time in enumerate(times, start=1))
    return "name,run,time_ms\n" + "".join(rows)


STEADY = [30 + run % 3 / 10 for run in range(12)]


@pytest.mark.parametrize(
    ("render", "codes"),
    [
        ([*STEADY[1:], 3000], [Code.STALLS]),
        ([*STEADY[1:], 60], []),
        (STEADY[:8], [Code.ABSENT_FROM_RUNS]),
        (STEADY[:8] + [""] * 4, [Code.ABSENT_FROM_RUNS, Code.MORE_BLANKS]),
        ([time / 500 for time in STEADY], [Code.TOO_FAST]),
        ([time / 50 for time in STEADY], []),
    ],
    ids=["a huge stall", "an outlier", "absent from runs", "blank", "too fast", "a large gain"],
)
def test_a_case_whose_median_is_no_slower(render, codes, write):
    old, new = runs_csv(parse=STEADY, render=STEADY), runs_csv(parse=STEADY, render=render)
    assert reason_codes(gated(write, old, new)) == codes


@pytest.mark.parametrize(("after", "codes"), [(0.04, [Code.TIME_WAS_ZERO]), (0, [])])
def test_a_time_that_rises_from_zero_is_undecided(after, codes, write):
    old, new = (f"name,time_s\na,0.01\nb,{time:.2f}\n" for time in (0, after))
    assert reason_codes(gated(write, old, new)) == codes


def test_a_copy_of_the_baseline_is_noted(write):
    (comparison,) = gated(write, runs_csv(a=STEADY), runs_csv(a=STEADY))
    assert Code.SAME_FILES in [each.code for each in comparison.diagnostics]


def test_totals_are_tested_at_the_same_level_however_many_cases_are_steady(write):
    """One stall in each run adds about a third. Correcting for 100 cases twice would leave that unconfirmed."""

    def side(stalls):
        rows = (
            f"case{case},{run},{10 + (stall if (case, sample) == (0, 0) else 0)}\n"
            for case in range(100)
            for run, stall in enumerate(stalls)
            for sample in range(3)
        )
        return "name,run,time_ms\n" + "".join(rows)

    assert reason_codes(gated(write, side([0] * 4), side([10, 10.6, 9.4, 10]))) == [Code.TOTAL_SLOWER]


def slower_below(remark, row):
    """Return twelve runs of one case, and the same with a remark halfway, after which they are 30% slower."""
    old, new = ([row(run, 20 * factor ** (run >= 6) + run % 3 / 10) for run in range(12)] for factor in (1, 1.3))
    return "\n".join([*old, ""]), "\n".join([*new[:6], remark, *new[6:], ""])


@pytest.mark.parametrize("remark", ["# restarted", "# TODO check this", "# 2026-03-01 12:00 resumed"])
def test_a_remark_between_counted_runs_changes_nothing(remark, write):
    old, new = ("case,run,time_ms\n" + text for text in slower_below(remark, "decode,{},{:.2f}".format))
    with_it, without = (gated(write, old, text) for text in (new, new.replace(f"{remark}\n", "")))
    assert with_it[0].cases.equals(without[0].cases)
    assert with_it.gate.outcome == without.gate.outcome != "pass"


@pytest.mark.parametrize(("header", "row"), [("case,time_ms\n", "decode,{1:.2f}"), ("", "decode: {1:.2f} ms")])
def test_values_that_only_a_heading_keeps_from_being_compared_do_not_pass(header, row, write):
    result = gated(write, *(header + text for text in slower_below("# Restarted", row.format)))
    assert (result.gate.outcome, reason_codes(result)) == ("undecided", [Code.SLOW_NEW_VARIANT])


def session(runs, factor=1, row="{run},encode,{time:.2f}"):
    return "".join(row.format(run=run, time=30 * factor + run % 3 / 10) + "\n" for run in runs)


HEADER, EARLY, LATE = "run,case,time_ms\n", range(1, 4), range(4, 10)


@pytest.mark.parametrize(
    "added",
    [
        *(session(LATE, 1.3).replace(",", delimiter) for delimiter in ";\t "),
        f"restarted after rebuild\n{HEADER}{session(LATE, 1.3)}",
        f"\ufeff{HEADER}{session(LATE, 1.3)}",
        f"run,name,time_ms\n{session(LATE, 1.3)}",
        f"run,case,time_ms,tag\n{session(LATE, 1.3, '{run},encode,{time:.2f},rerun')}",
        session(range(4, 13)) + HEADER + session(EARLY, 1.3),
    ],
)
def test_slow_rows_that_were_appended_do_not_pass(added, write):
    old = HEADER + session(range(1, 10))
    assert gated(write, old, HEADER + session(EARLY) + added).gate.outcome != "pass"


@pytest.mark.parametrize("line", ["encode: {time:.2f} ms (rerun)", "WARNING slow encode: {time:.2f} ms"])
def test_slow_lines_with_a_remark_do_not_pass(line, write):
    plain = "encode: {time:.2f} ms"
    result = gated(write, session(range(9), row=plain), session(EARLY, row=plain) + session(LATE, 1.3, line))
    assert reason_codes(result) == [Code.SLOW_NEW_VARIANT]


@pytest.mark.parametrize(("name", "factor"), [("decode", 3), ("encode_large", 3), ("encode fp16", 0.5)])
def test_a_new_case_passes_unless_it_may_be_a_slower_old_one(name, factor, write):
    old = HEADER + session(range(9))
    assert gated(write, old, old + session(range(9), factor).replace("encode", name)).gate.outcome == "pass"


def test_files_of_new_benchmarks_are_no_runs_of_an_old_one(write):
    old = write("old/gemm.csv", "time_ms\n" + session(range(9), row="{time}")).parent
    for name, factor in {"gemm": 1.3, "conv": 0.2, "norm": 0.1, "relu": 0.1}.items():
        new = write(f"new/{name}.csv", "time_ms\n" + session(range(9), factor, "{time}")).parent
    assert reason_codes(compare(old, new, fail_if_slower=5)) == [Code.CASE_SLOWER]


def test_a_table_after_a_training_loop_does_not_hide_the_loop(write):
    line, table = "step {run} | loss 1.5 | time {time:.2f}ms", "\n| split | time_s |\n|---|---|\n| val | 2.0 |\n"
    result = gated(write, *(session(range(1, 41), factor, line) + table for factor in (1, 2.5)))
    assert (result.gate.outcome, len(result[0].cases)) == ("fail", 2)


def test_a_total_that_gained_a_case_does_not_fail(write):
    old, new = "name,time_ms\na,10\nb,20\nTOTAL,30\n", "name,time_ms\na,10\nb,20\nc,15\nTOTAL,45\n"
    assert reason_codes(gated(write, old, new)) == [Code.TOTAL_OF_MORE_CASES]


def test_a_scheduled_learning_rate_names_no_cases(write):
    for side, run in itertools.product(("old", "new"), range(3)):
        rows = (f"{n},{3 / n + run:.4f},{n * 5e-6:.6f},{100 + (n + run) % 3}\n" for n in range(1, 30))
        folder = write(f"{side}/run{run}.csv", "step,loss,lr,step_time_ms\n" + "".join(rows)).parent
    assert len(compare(folder.with_name("old"), folder)[0].cases) == 1


@pytest.mark.parametrize(
    ("key", "after", "outcome"),
    [
        ("startup_ms", 800, "undecided"),
        ("startup_ms", 410, "pass"),
        ("startup_ms", 200, "pass"),
        ("tokens_per_s", 200, "undecided"),
        ("tokens_per_s", 800, "pass"),
        ("timeout_s", 800, "pass"),
    ],
)
def test_a_worse_timing_outside_the_records_does_not_pass(key, after, outcome, gate):
    old, new = (json.dumps({key: value, "results": [{"case": "a", "time_s": 1.5}]}) for value in (400, after))
    assert gate(old, new).gate_outcome == outcome
    assert gate(old, new, metric="time").gate_outcome == "pass"
