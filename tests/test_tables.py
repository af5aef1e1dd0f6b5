"""Tables as people publish them."""

import pytest
from builders import messages
from tabulate import tabulate

from analysis import InputError, compare, load, summarize


@pytest.fixture
def read(write):
    def values(text, metric="time"):
        rows = load(write("table", text)).measurements.query("metric == @metric")
        labels = rows.iloc[:, :-6].agg(" ".join, axis=1).str.strip() if rows.shape[1] > 6 else [""] * len(rows)
        return [(label, pytest.approx(value)) for label, value in zip(labels, rows["value"], strict=True)]

    return values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("case\ttime (ms)\na\t1.5\n", [("a", 1.5e-3)]),
        ("case;time_ms\na;1.234,5\nb;2,5\n", [("a", 1.2345), ("b", 2.5e-3)]),
        ('case,time_us\na,"1,234.5"\n', [("a", 1.2345e-3)]),
        ("case,Time / ms\na,2\n", [("a", 2e-3)]),
        ("case,DurationNs\na,2\n", [("a", 2e-9)]),
        ("case,ms per iter\na,2\n", [("a", 2e-3)]),
        ("case,time (min)\na,2\n", [("a", 120)]),
        ("case,time\na,1m30s\nb,45s\n", [("a", 90), ("b", 45)]),
        ("case,value,unit\na,2,ms\nb,3,us\n", [("a", 2e-3), ("b", 3e-6)]),
        ("Latency (ms)\n\ncase,old,new\na,2.5,1.5\n", [("a old", 2.5e-3), ("a new", 1.5e-3)]),
        ("time_s\n1.5\n2.5\n", [("", 1.5), ("", 2.5)]),
        ("case,run1_ms,run2_ms\na,1,2\n", [("a", 1e-3), ("a", 2e-3)]),
        (",case,time_s,date,notes\n0,a,1,2026-01-01,warm\n", [("a", 1)]),
        ("case,time_s,tile\na,1,16\na,2,32\n", [("a 16", 1), ("a 32", 2)]),
        ("version,time_s\n1.10,1\n1.1,2\n", [("1.10", 1), ("1.1", 2)]),
        ("impl,128,256\nmine,1ms,2ms\n", [("mine 128", 1e-3), ("mine 256", 2e-3)]),
        ("case,old_ms,new_ms,diff_ms\na,3,2,-1\n", [("a old", 3e-3), ("a new", 2e-3)]),
        ("|model|batch|ms|\n|-|-|-|\n|bert|1|2|\n||8|3|\n", [("bert 1", 2e-3), ("bert 8", 3e-3)]),
        ("       N  time_ms\n0  256.0      1.5\n1  512.0      2.5\n", [("256", 1.5e-3), ("512", 2.5e-3)]),
        ("n\ttime_s\n1\t0.5\n2\t0.25\n3\t0.125\n", [("1", 0.5), ("2", 0.25), ("3", 0.125)]),
        ("net pass time_s\na fwd 1\na bwd 2\na fwd and back 3\n", [("a fwd", 1), ("a bwd", 2), ("a fwd and back", 3)]),
        ('case,time_s\n"two\nlines",1\n', [("two lines", 1)]),
        ("# CPU\ncase,time_s\na,1\n\n# GPU\ncase,time_s\na,2\n", [("CPU a", 1), ("GPU a", 2)]),
    ],
)
def test_times(text, expected, read):
    assert read(text) == expected


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("style", ["simple", "github", "grid", "psql", "pretty", "presto", "rst", "fancy_grid"])
def test_boxed_and_ruled_tables(style, rows, read):
    cases = [("a", 1.5), ("b", 2.5), ("c", 3.5)][:rows]
    assert read(tabulate(cases, ["case", "time_s"], tablefmt=style) + "\n") == cases


@pytest.mark.parametrize("header", ["t/s", "tokens_per_second", "tok_s", "Throughput (img/s)", "GB/s", "tflops"])
def test_rates_are_better_when_higher(header, write):
    (result,) = compare(write("a", f"case,{header}\nx,10\n"), write("b", f"case,{header}\nx,20\n"))
    assert result.speedup == (2, None, 2, 2)


def test_rates_convert_between_prefixes(write):
    (result,) = compare(write("a", "case,GFLOPS\nx,1.5k\n"), write("b", "case,TFLOPS\nx,3\n"))
    assert result.speedup.geomean == pytest.approx(2)


def test_percentiles_are_metrics_of_their_own(write):
    old, new = write("a", "case,p50_ms,p99_ms\nx,1,10\n"), write("b", "case,p50_ms,p99_ms\nx,1,40\n")
    assert compare(old, new)[0].speedup.geomean == 1
    assert "p99" in messages(compare(old, new))
    assert compare(old, new, metric="p99")[0].speedup.geomean == 0.25


def test_an_unstated_unit_stays_unknown(write):
    path = write("a", "size,old,new\n1,2.5,1.25\n")
    assert {row["unit"] for row in summarize(path).to_dict()["measurements"]} == {None}
    result = compare(path, baseline="old")
    assert result[0].speedup.geomean == 2
    assert any(note.doubt and "lower is taken as better" in note.message for note in result.notes)
    assert compare(path, baseline="old", higher_is_better=True)[0].speedup.geomean == 0.5
    assert load(path).assume_unit("ms").measurements["value"].tolist() == [2.5e-3, 1.25e-3]
    with pytest.raises(InputError, match="--unit"):
        compare(write("b", "case,time\na,1\n"), write("c", "case,time_s\na,1\n"))


def test_an_upside_down_speedup_column_is_recomputed(write):
    logs = load(write("a", "case,new_ms,old_ms,new over old\na,1.0,2.0,2.00\nb,2.0,6.0,3.00\nc,4.0,5.0,1.90\n"))
    assert "is old_ms over new_ms" in logs.notes[0].message
    assert [(note.line, "1.250" in note.message) for note in logs.notes if note.doubt] == [(4, True)]


def test_a_speedup_column_against_a_reference_row(write):
    assert "3 of 3 rows agree" in messages(load(write("a", "impl,ms,speedup\na,8.0,1.0x\nb,4.0,2.0x\nc,2.0,4.0x\n")))


@pytest.mark.parametrize("row", ["b,1.2.3", "b,-4", "b,1,2", "b,fast", "b,5 kg"])
def test_a_bad_row_is_a_doubt_with_its_line(row, write):
    logs = load(write("a", f"case,time_s\na,1.5\n{row}\nc,2.5\n"))
    assert logs.measurements["value"].tolist() == [1.5, 2.5]
    assert [note.line for note in logs.notes if note.doubt] == [3]


def test_warnings_between_a_header_and_its_rows(read):
    assert read("case,time_s\n" + "a.py:3: UserWarning: slow\n  warn()\n" * 3 + "a,1\nb,2\n") == [("a", 1), ("b", 2)]


def test_a_progress_line_with_a_time_is_no_case(read):
    assert read("case  size  time_ms\ngemm  1024      1.5\nstep 0  loss 0.03  120 ms\n") == [("gemm 1024", 1.5e-3)]


def test_a_distant_line_must_line_up_to_be_a_row(read):
    assert read("case    time_s\na          1.5\n" + "working\n" * 5 + "accuracy  0.91234\n") == [("a", 1.5)]


def test_a_distant_row_of_a_single_spaced_table_is_a_doubt(write):
    logs = load(write("a", "case time_s\na 1.5\n" + "working\n" * 5 + "b 2.5\n"))
    assert (len(logs.measurements), [note.line for note in logs.notes if note.doubt]) == (1, [8])


def test_an_ambiguous_number_is_a_doubt(write):
    (note,) = load(write("a", "case\ttime_ms\na\t1,234\n")).notes
    assert (note.doubt, note.line, "1,234" in note.message) == (True, 2, True)


def test_a_last_number_with_too_few_decimals_is_skipped(write):
    logs = load(write("a", "case,time_s\na,1.25\nb,2.25\nc,3.25\nd,41"))
    assert (len(logs.measurements), logs.notes[0].line, logs.notes[0].doubt) == (3, 5, True)


@pytest.mark.parametrize("row", ["Total,30,25", "Average,15,12.5", "sum,30,25"])
def test_a_total_is_not_pooled_with_its_parts(row, write):
    path = write("a", f"case,old_ms,new_ms\nfwd,10,5\nbwd,20,20\n{row}\n")
    assert compare(path, baseline="old")[0].speedup.geomean == pytest.approx(2**0.5)
    assert summarize(path, group_by="series").groups["cases"].tolist() == [2, 2]


def test_an_operation_called_sum_is_a_case(write):
    path = write("a", "case,old_ms,new_ms\nmul,10,10\nadd,20,20\nsum,8,1\n")
    assert compare(path, baseline="old")[0].speedup.geomean == pytest.approx(2)


def test_a_second_copy_of_a_table_adds_no_repeats(write):
    assert summarize(write("a", "case,time_s\na,1.2345\nb,2.3456\n" * 5)).cases["repeats"].tolist() == [1, 1]
