"""Whole files of results, of the kinds that people keep in their repositories."""

import json
import shlex

import pytest

from analysis import InputError, compare, load
from analysis.cli import main
from analysis.model.codes import Code
from analysis.results import tables_of


def codes(path):
    return [note.code for note in tables_of(load(path)).diagnostics]


def values(path, label, metric="time"):
    rows = load(path).measurements.query("metric == @metric")
    return dict(zip(rows[label], rows["value"], strict=True))


def as_json(capsys, *words):
    main([*map(str, words), "--format", "json"])
    return json.loads(capsys.readouterr().out)


def test_samples_beside_their_median_are_one_case(write):
    records = [
        {"mode": mode, "samples_s": [base, base + 1, base + 3], "median_s": base + 1}
        for mode, base in (("a", 2), ("b", 9))
    ]
    assert "series" not in load(write("results.json", json.dumps(records))).measurements


def test_the_length_of_a_load_test_is_kept_apart_from_its_latency(write):
    path = write("load.csv", "test,time_s,mean_ms,max_ms\nput,7.5,4.5,50.5\nget,2.5,1.5,20.5\n")
    rows = load(path).measurements.query("test == 'put'")
    assert rows.groupby("series")["value"].agg(list).to_dict() == {"time": [7.5], "": pytest.approx([0.0045, 0.0505])}


def test_whole_numbers_under_err_count_failures(write):
    path = write("load.csv", "test,err,time_s\nput,0,7.5\nget,31,2.5\n")
    assert list(tables_of(load(path)).failures.labels["test"]) == ["get"]


def test_a_count_is_no_time_though_a_speedup_equals_it_over_the_time(write):
    path = write("weak.csv", "p,time_s,speedup\n1,1.00,1.000\n2,1.25,1.600\n4,1.60,2.500\n8,2.50,3.200\n")
    assert values(path, "p") == {"1": 1, "2": 1.25, "4": 1.6, "8": 2.5}
    assert Code.UNEXPLAINED_RATIO in codes(path)
    assert Code.WRONG_RATIO not in codes(path)


def test_a_ratio_may_be_printed_with_every_digit(write):
    rows = [f"k{n},{n / 3!r},{0.1 * n / 7!r},{n / 3 / (0.1 * n / 7) * (1 + 1e-12)!r}\n" for n in range(1, 9)]
    assert codes(write("t.csv", "case,old_ms,new_ms,speedup\n" + "".join(rows))) == [Code.RECOMPUTED_RATIO]


def test_readings_with_other_units_name_no_case_unless_one_needs_them(write):
    assert "power" not in load(write("a.csv", "gpus,time_s,power\n1,8.5,240 W\n2,4.5,170 W\n")).measurements
    assert values(write("b.csv", "gpus,time_s,power\n1,8.5,200 W\n1,6.5,300 W\n"), "power") == {
        "200 W": 8.5,
        "300 W": 6.5,
    }


def test_timings_outside_the_records_are_named(write):
    whole = {"timeout_s": 9, "probe": {"time_s": 0.5}, "results": [{"case": "a", "time_s": 1.5}]}
    (note,) = tables_of(load(write("results.json", json.dumps(whole)))).diagnostics
    assert (note.code, note.fields["keys"]) == (Code.TIMINGS_BESIDE_RECORDS, ("probe.time_s",))


def test_numbers_under_the_names_of_cases_are_all_read(write):
    whole = {"label": "old", "queries": {"by_id": 2.5, "by_time": 4.5, "join": 8.5}}
    path = write("results.json", json.dumps(whole, indent=1))
    assert values(path, "key", "value") == whole["queries"]


def test_the_percentiles_of_different_rows_are_not_pooled(write):
    rows = load(write("t.csv", "metric,avg,p99\nTTFT (ms),20.5,50\nTPOT (ms),2.5,4\n")).measurements
    assert dict(zip(rows["metric"], rows["value"], strict=True)) == pytest.approx(
        {"TTFT": 0.0205, "TTFT p99": 0.05, "TPOT": 0.0025, "TPOT p99": 0.004}
    )


def test_a_header_of_percentiles_starts_another_table(write):
    text = "|Stat|50%|99%|Avg|\n|Latency|9 ms|30 ms|11 ms|\n|Stat|1%|50%|Avg|\n|Req/Sec|400|800|750|\n"
    logs = load(write("load.txt", text))
    assert not tables_of(logs).has_failures
    assert logs.measurements.query("metric == 'Req/Sec' and statistic == 'mean'")["value"].tolist() == [750]
    assert "time" in tables_of(logs).main_metrics


def test_a_size_in_a_row_of_bytes_a_second_is_a_rate(write):
    rows = load(write("t.csv", "metric,avg,stdev\nReq/Sec,750,40\nBytes/Sec,200 kB,10 kB\n")).measurements
    assert rows.query("metric == 'Bytes/Sec'")[["statistic", "unit"]].to_numpy().tolist() == [
        ["mean", "kB/s"],
        ["stddev", "kB/s"],
    ]


@pytest.mark.parametrize(
    ("header", "is_doubted"), [("epoch,elapsed_s", True), ("size,cumulative_s", True), ("size,time_s", False)]
)
def test_a_running_total_raises_a_doubt_and_a_sweep_does_not(header, is_doubted, write):
    rows = "".join(f"{step},{2.5 * step}\n" for step in range(1, 8))
    assert (Code.RUNNING_TOTAL in codes(write("t.csv", f"{header}\n{rows}"))) == is_doubted


def test_a_rate_may_count_a_product(write):
    assert values(write("t.csv", "case,atom*steps/s\na,2500\n"), "case", "rate") == {"a": 2500}


def test_a_dotted_not_available_is_no_failure(write):
    assert codes(write("t.csv", "case,time_s\na,1.5\nb,N.A.\n")) == [Code.MISSING_VALUE]


@pytest.mark.parametrize("header", ["", "<tr><th>Name</th><th>Time</th></tr>\n"])
def test_an_html_table_is_read(header, write):
    rows = "<tr>\n<td><b>a</b> &amp; b</td>\n<td>12&nbsp;500 ms</td>\n</tr>\n<tr><td>c<td>250 ms\n"
    assert values(write("README.md", f"# Sorts\n<table>\n{header}{rows}</table>\n"), "name") == {
        "a & b": 12.5,
        "c": 0.25,
    }


def test_an_html_table_with_merged_cells_is_refused(write):
    rows = "<tr><th>net<th>pass<th>time_ms\n<tr><td rowspan=2>a<td>fwd<td>1\n<tr><td>bwd<td>2\n"
    with pytest.raises(InputError):
        load(write("README.md", f"<table>\n{rows}</table>\n"))


def test_one_suggested_command_settles_every_column_in_doubt(write, capsys):
    path = write("t.csv", "case,skin,lookups_s\na,10,1.5\na,20,2.5\nb,30,3.5\n")
    main(["summary", str(path)])
    (command,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("benchbook "))
    assert command.endswith("--column lookups_s=time --column skin=label")
    assert main(shlex.split(command)[1:]) == 0
    assert "--column" not in capsys.readouterr().out


def test_scaling_over_ranks_follows_the_whole_time_and_not_its_phases(write, capsys):
    path = write("weak.csv", "nranks,nx,halo_ms,wall_ms\n1,64,0.001,20.5\n2,128,0.5,22.5\n4,256,0.9,41\n")
    (scaling,) = as_json(capsys, "summary", path)["scaling"]
    assert (scaling["counted"], scaling["kind"], scaling["evidence"]) == ("ranks", "weak", "nx")
    assert scaling["points"][-1]["efficiency"] == pytest.approx(0.5)


@pytest.mark.parametrize("counts", [{"failed": 200}, {"summary": {"requests": 1000, "failed_requests": 200}}])
def test_failures_that_are_counted_outside_the_records_fail_the_gate(counts, write):
    new = json.dumps(counts | {"results": [{"case": "a", "time_s": 1.5}]})
    old = write("old.json", new.replace("200", "0"))
    assert compare(old, write("new.json", new), fail_if_slower=5).gate_outcome == "fail"
    assert compare(old, write("same.json", old.read_text()), fail_if_slower=5).gate_outcome == "pass"


@pytest.mark.parametrize("header", ["1%_low_fps", "0.1% low fps"])
def test_a_percentile_named_low_is_no_interval(header, write):
    old, new = (write(f"{fps}.csv", f"scene,avg_fps,{header}\ncity,120.5,{fps}\n") for fps in (80.5, 40.5))
    assert compare(old, new, fail_if_slower=5).gate_outcome == "fail"


def test_a_time_named_diff_is_measured_unless_it_follows_from_two_others(write):
    table = "repo,status_ms,commit_ms,diff_ms\na,80.1,199.4,{}\nb,10.2,30.6,{}\n"
    assert len(load(write("timed.csv", table.format(181.1, 7.5))).measurements) == 6
    assert len(load(write("computed.csv", table.format(119.3, 20.4))).measurements) == 4


@pytest.mark.parametrize("form", ["{}", "req-{:04x}"])
def test_requests_with_ids_of_their_own_are_repeats(form, write):
    rows = "".join(f"{form.format(n)},/{'ab'[n % 2]},{20 + n / 7:.2f}\n" for n in range(40))
    logs = load(write("requests.csv", "request_id,endpoint,latency_ms\n" + rows)).measurements
    assert "request_id" not in logs and logs["endpoint"].value_counts().tolist() == [20, 20]
