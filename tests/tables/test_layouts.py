"""Layouts that programs print and people paste, each with the cases that it holds."""

import json
import shlex

import pytest

from analysis import InputError, compare, load, summarize
from analysis.model.codes import Code
from analysis.results import tables_of


def cases(path):
    found = summarize(path).case_values
    return dict(zip(found.names(), found.data["value"], strict=True))


def doubts(path):
    return [note.code for note in tables_of(load(path)).diagnostics if note.doubt]


def proposed(benchbook, path):
    refusal = benchbook("summary", path)
    assert refusal.status == 2
    return shlex.split(refusal.err.splitlines()[-1])[1:]


BOXED = """\
┏━━━━━━┳━━━━━━━━━━━━━━━━━━━━━━━━━━━━┓
┃ Job  ┃                       Time ┃
┡━━━━━━╇━━━━━━━━━━━━━━━━━━━━━━━━━━━━┩
│ scan │ 1.50 / 2.00 ±0.3 / 2.75 ms │
│ join │ 7.25 / 8.00 ±0.4 / 9.50 ms │
└──────┴────────────────────────────┘
"""
PADDED = """\
timings:    load time =   900.50 ms
timings:  encode time =  4000.00 ms / 400.00 ms per layer
timings:  decode time =   600.00 ms / 60.00 ms per layer
timings:  sample time =    10.25 ms
"""
BLUR = {"blur": 2e-3, "edge": 3e-3}
SCIENTIFIC = {"Set-up of the run": 0.025, "Solve of the run": 15}
PROMPTS = "> run  small\n\nElapsed:   0.25 seconds\n\n> run  large\n\nElapsed:   4.5 seconds\n"
REPORTS = "".join(
    f"Iteration:\t{n}\nFramesSeen: \t{frames}\nLoss: \t0.{frames}\nElapsed time\t{time} seconds\n"
    for n, (frames, time) in enumerate([(18412, 6.25), (18733, 5.5), (18701, 5.75), (18455, 5.875), (18520, 5.625)])
)
TRAINING = "epoch,loss,updates_done,patience,epoch_time_s\n" + "".join(
    f"{n},{2 / n:.3f},{47 * n},{n % 3},{40 + n % 2}\n" for n in range(1, 8)
)
NESTED = {
    "builds": [{"index": "flat", "build_s": 3, "sweep": [{"size": 10, "query_s": 0.5}, {"size": 20, "query_s": 0.75}]}]
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# blur: 2 ms\n#\n# sharpen: 3 ms\n", {"blur": 2e-3, "sharpen": 3e-3}),
        (BOXED, {"scan": 2e-3, "join": 8e-3}),
        (
            "filter,64,128\nblur,0.5,1.5\nedge,0.25,0.75\n",
            {"blur series=64": 0.5, "blur series=128": 1.5, "edge series=64": 0.25, "edge series=128": 0.75},
        ),
        ("Layer 3 - Forward: 2 ms, Backward: 5 ms\n", {"Layer 3 Forward": 2e-3, "Layer 3 Backward": 5e-3}),
        (PROMPTS, {"run small": 0.25, "run large": 4.5}),
        ("<p>Mode: int4</p>\nstep: 2 ms\n<p>Mode: half</p>\nstep: 5 ms\n", {"int4": 2e-3, "half": 5e-3}),
        ("x = (?<![a])\n<table><tr><td>blur</td><td>2 ms</td></tr><tr><td>edge</td><td>3 ms</td></tr></table>\n", BLUR),
        ("from,to,time_s\nhome,shop,7.5\nhome,work,9.5\n", {"shop": 7.5, "work": 9.5}),
        (" Set-up of the run   = 2.5000e-02 seconds\n Solve of the run    = 1.5000e+01 seconds\n", SCIENTIFIC),
        (REPORTS, {"Elapsed time": 5.75}),
        (json.dumps(NESTED), {"build": 3, "size=10 query": 0.5, "size=20 query": 0.75}),
    ],
)
def test_cases(text, expected, write):
    path = write("log", text)
    assert (cases(path), doubts(path)) == (pytest.approx(expected), [])


def test_padded_named_lines_are_no_table(write):
    found = cases(write("log", PADDED))
    assert (found["load time"], found["encode time"], found["decode time"]) == pytest.approx((0.9005, 4, 0.6))


def test_counts_that_change_during_training_name_no_cases(write):
    assert list(cases(write("log.csv", TRAINING)).values()) == [41]


@pytest.mark.parametrize("gap", [",", "\t", "    "])
def test_a_simulations_clock_is_no_timing(gap, write):
    rows = [['#"Step"', '"Time (ps)"', '"Speed (ns/day)"']]
    rows += [[str(500 * n), f"{n}.0", speed] for n, speed in enumerate(["85.5", "86.5", "86.0", "87.5", "85.0"], 1)]
    summary = summarize(write("log", "".join(f"{gap.join(row)}\n" for row in rows)))
    assert (summary.metric.unit, summary.cases["value"].tolist()) == ("ns/day", [86])


def test_a_solvers_residuals_head_nothing_so_its_running_total_shows(write):
    text = "".join(
        f"Solving p, first = 0.{n}4711, last = 2.{n}1e-07, sweeps {200 + n * 7 % 5}\nRunTime = {0.5 + 0.25 * n} s\n"
        for n in range(1, 8)
    )
    assert cases(write("log", text)) == {"RunTime per line": 0.25}


def test_a_version_is_no_time_and_a_column_of_zeros_no_ratio(write):
    old, new = (
        write(name, json.dumps({"cuda_runtime_version": 12010, "fill_ratio": 0.0, "time_ms": time, "density": 0.125}))
        for name, time in (("old.json", 8.0), ("new.json", 4.0))
    )
    assert compare(old, new)[0].cases["speedup"].tolist() == [2]


def test_a_ratio_that_agrees_with_one_row_by_chance_is_not_called_wrong(write):
    rows = "a,4.0,2.0,2.00\nb,9.0,2.0,1.31\nc,7.0,2.0,1.72\nd,8.0,1.0,2.45\n"
    assert doubts(write("log.csv", f"file,pack_ms,unpack_ms,ratio\n{rows}")) == []


def test_equal_values_under_different_labels_get_different_names(write):
    text = "| Small | time (s) |\n|-|-|\n| cold | 1.5 |\n\n| Large | time (s) |\n|-|-|\n| cold | 4.5 |\n"
    assert cases(write("log.md", text)) == {"small=cold": 1.5, "large=cold": 4.5}


def test_a_time_of_day_is_no_epochs_time(write):
    with pytest.raises(InputError, match="holds no timings"):
        load(write("log", "".join(f"EPOCH {n} COMPLETED @ 0{n}:1{n} PM\n" for n in range(1, 6))))


def test_whole_bars_at_two_speeds_are_in_doubt(write):
    bars = (f"Timing: 100%|██| 100/100 [00:{100 // rate:02}<00:00, {rate}.00it/s]\n" for rate in [4] * 4 + [5] * 4)
    assert doubts(write("log", "".join(bars))) == [Code.UNEQUAL_PASSES]


@pytest.mark.parametrize("rows", ["2,0.1\n4,0.3\n8,0.9\n", "2000000,1.0\n4000000,0.6\n8000000,0.4\n"])
def test_a_count_that_cannot_share_the_work_gives_no_scaling(rows, write):
    noun = "gpus" if rows.startswith("2,") else "nodes"
    assert summarize(write("log.csv", f"{noun},time_s\n{rows}")).scaling == ()


def test_a_sentence_with_a_round_time_gives_way_to_the_rows_below_it(write, benchbook):
    rows = "mesh_build 214.5 219.25\nhalo_swap 260.75 258.5\nreduce_all 301.25 377.5\n"
    path = write("log", f"These are all the timers of both runs that are above 200 seconds:\n{rows}")
    assert proposed(benchbook, path)[-1] == "{name} {time} {time_2}"


def test_things_per_second_are_proposed_as_a_rate_and_a_forecast_is_not(write, benchbook):
    rates = {"small": 20.25, "large": 21.25}
    text = "".join(f"Wait (approx. 2 minutes).\n{name}: {rates[name]} Mega cell sweeps per second.\n" for name in rates)
    assert proposed(benchbook, write("log", text))[-1] == "{name}: {throughput} Mega cell sweeps per second."


def test_an_estimate_beside_a_measured_rate_is_no_timing(write):
    path = write("log.csv", "model,chunks_per_second,est_minutes\nsmall,36.5,4.7\nlarge,3.25,58.3\n")
    assert cases(path) == {"small": 36.5, "large": 3.25}


@pytest.mark.parametrize(
    ("line", "seconds"),
    [
        ("2026-02-03 10:{n:02}:00 | INFO | train:342 - epoch={n}/20 | mae=5.2{n}", 60),
        ("Epoch 2/12 itr 4{n}/5120: speed: 0.55(0.42s r0.12)s/itr 0.78h/epoch loss: 0.2{n}", 0.55),
        ("step:1{n}K smpl:19{n}K loss:0.06{n} updt_s:0.141 data_s:0.001", 0.141),
        ("tick {n}    kimg {n}.0   time {n}m 35s    sec/tick 60.5   sec/kimg 60.50  maintenance 0.1", 60.5),
        ("epoch: 0, batch_id: 6{n}0, auc:0.71{n}, avg_reader_cost: 0.001 sec, avg_batch_cost: 1.83 sec", 1.83),
        ("epoch 1 step {n}0/900 loss 1.08{n} elapsed {n}.5m eta 86.5m", 6),
    ],
)
def test_loops(line, seconds, write):
    summary = summarize(write("log", "".join(f"{line.format(n=n)}\n" for n in range(1, 10))))
    assert summary.to_dict()["progress"][0]["step_time_s"] == pytest.approx(seconds)


def test_work_so_far_and_the_clock_beside_a_rate_name_no_cases(write):
    text = "".join(f"  4  {30011 * n + n % 2}  {200 + n % 3}.50 MB/sec  busy  {n} sec\n" for n in range(1, 6))
    summary = summarize(write("log", text))
    assert summary.cases[["value", "repeats"]].to_numpy().tolist() == [[201.5, 5]]


SIZED = "".join(
    f"{name}\n   Pack    {time} ms\n   Size    {time}0 bytes\n   Total   {2 * time} ms\n"
    for name, time in [("zip", 2), ("tar", 4)]
)
REQUESTS = "".join(
    f"0.15.02{n}.474 I slot print_timing: id  0 | task {n * n} | total time = 1{n}.00 ms\n" for n in range(3)
)
ACTORS = "".join(f"actor - Steps per second: 14{n}.634\nlearner - Loss: 0.0{n}7 | Entropy: 0.8{n}3\n" for n in range(3))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("size,Value Within Range (ns)\n8,200\n9,300\n", {"size=8": 2e-7, "size=9": 3e-7}),
        ("BM_blur  2.00 ms  2.01 ms  350\nBM_edge  3.00 ms  3.02 ms  230\n", {"BM_blur": 2e-3, "BM_edge": 3e-3}),
        ("name  old ops/sec  new ops/sec  delta\nget   81.2k ± 6%   80.4k ± 8%   ~  (p=0.690 n=5+5)\n",
         {"old": 81200, "new": 80400}),
        ("| Filter | Time |\n|---|---|\n| [blur](https://example.org/a) | 2 ms |\n| edge | 3 ms |\n", BLUR),
        ("Mode:    kernel\nWarmup:  5\nRuns:    20\n\n--- Blur (ms) ---\nMin:   1.5\nMean:  2.0\n", {"Blur": 2e-3}),
        ("Blur (in microseconds):\n\nBlocks = 250\nMin = 58\nMax = 149\nMedian = 84\n", {"Blur": 84e-6}),
        ("Mean latency: 8.5 ms\nSD of latency: 2.5 ms\nLatency at 50 percentile: 8 ms\n", {"time": 8e-3}),
        ("blur x 356,517 ops/sec ±0.92% (90 runs sampled)\nedge x 30.5 ops/sec ±0.7% (9 runs sampled)\n",
         {"blur": 356517, "edge": 30.5}),
        ("blur time for n=8: 2 ms\nedge time for n=8: 3 ms\n", {"blur time": 2e-3, "edge time": 3e-3}),
        ("LOG (demo:main():demo.cc:25) blur: 2 ms\nLOG (demo:main():demo.cc:31) edge: 3 ms\n", BLUR),
        (SIZED, {"zip Pack": 2e-3, "zip Total": 4e-3, "tar Pack": 4e-3, "tar Total": 8e-3}),
        (REQUESTS, {"total time": 11e-3}),
        (ACTORS, {"actor": 141.634}),
    ],
)  # fmt: skip
def test_lines_around_results_name_no_cases(text, expected, write):
    path = write("log", text)
    assert (cases(path), doubts(path)) == (pytest.approx(expected), [])


@pytest.mark.parametrize(
    ("line", "repeats"),
    [
        ("frame={frame} fps=17.{n} q=2.0", [6]),
        ("fit: 640{m}ms, test: 25{m}ms, acc=0.{n}5, loss=1.{n}", [6, 6]),
    ],
)
def test_frames_and_accuracies_name_no_cases(line, repeats, write):
    text = "".join(line.format(n=n, m=n % 3, frame=9 * n - n // 4) + "\n" for n in range(1, 7))
    assert summarize(write("log", text)).cases["repeats"].tolist() == repeats


def test_a_list_of_losses_does_not_shift_the_names_of_a_row(write):
    rows = "".join(f"| {n} | 40{n % 3}.5 | 3{n}.5 | [2.{n}, 9.{n}] |\n" for n in range(1, 7))
    summary = summarize(write("log", f"| Epoch | training time | testing time | Loss |\n{rows}"))
    assert summary.to_dict()["progress"][0]["step_time_s"] == pytest.approx(401.5)


def test_a_percentage_may_be_the_time_that_was_saved(write):
    assert (
        doubts(
            write("log.csv", "case,old_ms,new_ms,improvement\na,50.0,25.0,50.0%\nb,80.0,20.0,75.0%\nc,9.0,9.0,0.0%\n")
        )
        == []
    )


def test_lone_cases_that_are_named_for_their_sides_match(write):
    assert compare(write("a", "Before: 3.0 ms\n"), write("b", "After: 2.0 ms\n"))[0].cases["speedup"].tolist() == [1.5]


@pytest.mark.parametrize("names", [("10M", "100M"), ("CPU setup", "Duration")])
def test_sizes_and_parts_of_a_job_are_no_rivals(names, write):
    rows = "".join(f"{name},{n},{n * factor}.5\n" for factor, name in enumerate(names, 1) for n in (2, 4, 8, 16))
    sweeps = summarize(write("log.csv", f"what,threads,time_ms\n{rows}")).to_dict()["sweeps"]
    assert [sweep["winners"] for sweep in sweeps] == [[], []]


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ([f"2026-02-03 19:3{n}:00 Epoch: 8 [{25600 * n}/266240], Loss: 6.1{n}, Elapsed time: 60.{n % 2}s"
          for n in range(1, 8)],
         Code.MAY_COUNT_SAMPLES),
        ([f"EPOCH {n} - at {25 * part}.5% examples, {29910 * part} words/s" for n in range(1, 5) for part in (1, 2, 3)],
         Code.LINES_OF_STEP_DISAGREE),
        (["Grid 9410.251u: 1.317s", "First guess 47.302u: 1.183s"], Code.NUMBER_IN_NAME),
    ],
)  # fmt: skip
def test_a_reading_that_the_log_contradicts_is_a_doubt(lines, code, write):
    assert code in doubts(write("log", "\n".join([*lines, ""])))


def test_times_in_a_configuration_are_no_results(write):
    results = [{"op": "blur", "median_ms": 2}, {"op": "edge", "median_ms": 3}]
    text = json.dumps({"libraries": [{"name": "a", "config": {"warmup_ms": 500}, "results": results}]})
    assert cases(write("log.json", text)) == pytest.approx(BLUR)


def test_settings_between_records_name_their_cases(write):
    text = "".join(
        f'test_id: put.zip={name}\n{{"records_per_sec": {rate}}}\n' for name, rate in [("no", 4.5), ("lz4", 9.5)]
    )
    assert cases(write("log", text)) == {"put.zip=no": 4.5, "put.zip=lz4": 9.5}


def test_a_loggers_fields_name_no_cases(write):
    record = 'task_id={0}7 tid="0x20" timestamp=172043120{0}'
    lines = (
        f"DEBUG [timings] total time = 1{n % 3}.00 ms | {record}\nDEBUG [slots] released | n_past=27{n} {record}\n"
        for n in range(3)
    )
    assert cases(write("log", "".join(line.format(n) for n, line in enumerate(lines)))) == {"total time": 11e-3}


def test_a_heading_with_an_address_parts_a_tools_reports(write):
    report = "## GET http://localhost/{}\nRequests [total, rate, throughput]  40, 41.08, {}\n"
    report += "Latencies [mean, 50, 95, 99, max]  3ms, 2ms, 7ms, 8ms, 9ms\nError Set:\n"
    found = cases(write("log", "# Load\n" + report.format("a", 39.5) + report.format("b", 20.5)))
    assert found == {"GET http://localhost/a": 39.5, "GET http://localhost/b": 20.5}


def test_a_proposal_fits_a_run_that_prints_another_unit_of_size(write, benchbook):
    sizes = ("10.9 GBytes  4.68 Gbits/sec", "982 MBytes  412 Mbits/sec")
    old, new = (write(side, f"[  3]  0.0-20.0 sec  {size}\n") for side, size in zip("ab", sizes, strict=True))
    assert compare(old, new, patterns=proposed(benchbook, old)[-1:])[0].cases["speedup"][0] == pytest.approx(412 / 4680)


def test_a_percent_sign_may_stand_apart_from_its_number(write):
    text = "".join(f"step {n}0 | {n} % done | loss 2.{n} | 46 ms/step\n" for n in range(1, 9))
    assert summarize(write("log", text)).to_dict()["progress"][0]["step_time_s"] == pytest.approx(0.046)


def test_a_heading_that_recurs_without_a_result_still_names_its_case(write):
    text = "## cpu\n### 64\nsolve: 2 s\n### 128\nsolve: 9 s\n## gpu\n### 64\nsolve: 1 s\n### 128\n"
    assert sorted(cases(write("log.md", text)).values()) == [1, 2, 9]


def test_an_object_of_plain_numbers_gets_a_pattern(write, benchbook):
    path = write("log.json", json.dumps({"features": 913.447, "predict": 101.095, "relax": 15.259}, indent=2))
    assert benchbook(*proposed(benchbook, path), "--format", "csv").out.count("\n") == 1 + 3


def test_a_proposal_keeps_a_setting_between_two_timings(write, benchbook):
    text = "".join(f"9900/10000 ({n}.605 s)   probe={2**n} : {n}.612 s 1-R@1: 0.2{n}11\n" for n in range(5))
    assert "probe={probe}" in proposed(benchbook, write("log", text))[-1]


def test_a_ratio_of_other_values_is_no_doubt(write):
    text = "version,step_ms,peak_GB,vs eager\neager,56.61,3.46,+0.0%\nfused,46.60,3.19,-7.8%\njit,46.66,3.19,-7.8%\n"
    assert doubts(write("log.csv", text)) == []


@pytest.mark.parametrize(("operation", "error"), [("float     sum", "2e-07"), ("bfloat16    none      -1", "0")])
def test_rows_of_nccl_tests_need_no_header(operation, error, write):
    results = f"    40.0    1.64    1.43  {error}"
    path = write("a.txt", f"  65536   2048  {operation}{results}{results}\n")
    assert list(cases(path).values()) == pytest.approx([40e-6] * 2)


def test_sysbench_without_transactions_goes_by_its_queries(write):
    text = "OLTP test statistics:\n transactions: 0 (0.00 per sec.)\n read/write requests: 9000 (150.50 per sec.)\n"
    assert cases(write("a.txt", text)) == {"sysbench": 150.5}


def test_rows_of_metrics_may_each_have_a_unit(write):
    rows = ["Metric | A | B | Δ", "--- | --- | --- | ---", "Throughput | 90.5 qps | 99.5 qps | +10%"]
    rows += ["Load | 13.5 W | 13.7 W | +1%", "Idle | 3.2 W | 5.5 W | +72%"]
    assert cases(write("a.md", "".join(f"| {row} |\n" for row in rows))) == {"A": 90.5, "B": 99.5}


def test_a_steady_measuring_window_is_no_case(write):
    text = "model,time_ms,energy_window_s\na,3.0,4.05\nb,25.0,4.11\n"
    assert cases(write("a.csv", text)) == {"a": 0.003, "b": 0.025}


def test_the_moment_at_which_each_epoch_ended_is_a_running_total(write):
    text = "".join(f"Epoch #{n} at {64.0 * n}s, lr=1.00e-04\n" for n in (1, 2, 3))
    assert list(cases(write("a.log", text)).values()) == [64]
