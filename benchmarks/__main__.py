"""Print a Markdown table of each target and what was measured. Arguments pick parts: `make bench ARGS="trace csv"`."""

import gzip
import json
import math
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.history import history
from benchmarks.measuring import QUICK_ROUNDS, Command, Cost, joint_megabytes, measure

BIN = Path(sys.executable).parent
BENCHBOOK = BIN / "benchbook"
HTA_HOME = Path(".build/hta")
HTA = """import sys; from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir="/", include_last_profiler_step=True)
analysis.get_gpu_kernel_breakdown(visualize=False); analysis.get_temporal_breakdown(visualize=False)"""
BARE_CSV = """import sys, pandas
pandas.read_csv(sys.argv[1], usecols=["Kernel_Name", "Start_Timestamp", "End_Timestamp"])"""
# Runs apart, so that this process stays small: a child's peak memory starts from its parent's.
GPU_TIME = """import sys, analysis
summary = analysis.summarize(sys.argv[1])
assert not any(note.doubt for note in summary.notes), summary.notes[:3]
assert summary.traced.totals.empty or len(summary.traced.ranges) or len(summary.traced.shapes), "nothing was linked"
print(summary.profiles.gpu_time_s.sum())"""
ON_DASK = """import sys, analysis, distributed
with distributed.LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
    logs = analysis.load(sys.argv[1], scheduler=cluster.scheduler_address)
assert analysis.summarize(logs).to_dict() == analysis.summarize(sys.argv[1]).to_dict()"""
EACH_LINE = r"""import re, sys, pandas
pattern = re.compile(r"Time ?\(%\)|Self CPU")
print(sum(1 for line in open(sys.argv[1]) if pattern.search(line)))"""
BARE_TEST = """import sys, pandas, scipy.stats
old, new = (pandas.read_csv(path).sort_values("case").time_s.to_numpy().reshape(-1, 10) for path in sys.argv[1:])
scipy.stats.mannwhitneyu(old, new, axis=1)"""
EACH_CSV = """import sys, pathlib, pandas
[pandas.read_csv(path) for path in pathlib.Path(sys.argv[1]).iterdir()]"""
BARE_PAGE = """import sys, papermill, nbconvert, seaborn
seaborn.barplot(x=["a", "b"], y=[1, 2]).figure.savefig(sys.argv[1])"""
SMALL_LOG = "data/raw/02-alexnet/nvprof.txt"

Row = tuple[str, str, str, bool]  # work, target, measured, met


def trace(folder: Path) -> Iterator[Row]:
    summary = checked(folder / "trace.json", inputs.write_trace(folder / "trace.json", 300))
    ours, theirs = measure(summary, [hta_python(), "-c", HTA, summary[-1]])
    faster, joint = theirs.seconds / ours.seconds, max(ours.megabytes, joint_megabytes(summary))
    measured = f"{ours}; HTA {theirs}: {faster:.1f}× faster"
    yield f"A {megabytes(summary)} MB trace", "15× faster than HTA", measured, faster >= 15
    yield "That trace on two cores", "An aim of 30×", f"{faster:.1f}×", faster >= 30
    share = joint / theirs.megabytes
    yield "Its memory, with all workers", "20% of HTA's", f"{joint:.0f} MB: {share:.0%}", share <= 0.2
    yield page("that trace", summary, folder)


def huge(folder: Path) -> Iterator[Row]:
    small, large = (
        checked(path, inputs.write_trace(path, size)) for path, size in ((folder / "a", 300), (folder / "b", 3000))
    )
    tenth, whole = measure(small, large)
    yield scaling("A 3 GB trace", tenth, whole)
    joint = max(whole.megabytes, joint_megabytes(large))
    yield "Its memory, with all workers", "Under 1 GB", f"{joint:.0f} MB", joint < 1000
    yield page("that trace", large, folder)
    total = inputs.write_trace(folder / "b", 3000, one_line=True)
    with (folder / "b").open("rb") as plain, gzip.open(folder / "c", "wb", compresslevel=3) as packed:
        shutil.copyfileobj(plain, packed)
    for form, name in (("on one line", "b"), ("gzipped", "c")):
        (cost,) = measure(checked(folder / name, total), rounds=1)
        yield f"A 3 GB trace, {form}", "Under 1 GB", str(cost), cost.megabytes < 1000


def sqlite(folder: Path) -> Iterator[Row]:
    for devices, where in ((1, "one GPU"), (4, "four GPUs")):
        path = folder / f"{devices}.sqlite"
        (cost,) = measure(checked(path, inputs.write_sqlite(path, 4_000_000, devices)), rounds=1)
        yield f"A SQLite export of 4 million kernels on {where}", "Under 500 MB", str(cost), cost.megabytes < 500


def csv(folder: Path) -> Iterator[Row]:
    summary = checked(folder / "launches.csv", inputs.write_launch_csv(folder / "launches.csv", 3_000_000))
    ours, bare = measure(summary, [sys.executable, "-c", BARE_CSV, summary[-1]])
    met = ours.seconds <= 2 * bare.seconds and ours.megabytes < 1000
    measured = f"{ours}; `read_csv` {bare}: {ours.seconds / bare.seconds:.2f}×"
    yield f"A launch CSV of 3 million rows, {megabytes(summary)} MB", "2× a bare `read_csv`; under 1 GB", measured, met
    yield page("that CSV", summary, folder)


def text(folder: Path) -> Iterator[Row]:
    tenth, whole = (checked(folder / f"{n}.log", inputs.write_text_log(folder / f"{n}.log", n)) for n in (10, 100))
    small, large, floor = measure(tenth, whole, [sys.executable, "-c", EACH_LINE, whole[-1]], rounds=QUICK_ROUNDS)
    yield beside_floor("A 100 MB text log", large, floor, 3, "a regular expression on each line")
    yield "That log's memory", "Under 300 MB", str(large), large.megabytes < 300
    yield scaling("That log", small, large)
    yield page("that log", whole, folder)


def long(folder: Path) -> Iterator[Row]:
    """Both logs hold about as many tables, so they differ only in what is left behind."""
    short, whole = (
        checked(folder / f"{size}.log", inputs.write_text_log(folder / f"{size}.log", size, steps=100 * size))
        for size in (200, 2000)
    )
    small, large = measure(short, whole, rounds=1)
    yield scaling("A 2 GB text log", small, large)
    measured = f"{large.megabytes:.0f} MB; a tenth {small.megabytes:.0f} MB"
    yield "Its memory", "Follows the data, not the size", measured, large.megabytes < 1.5 * small.megabytes


def cases(folder: Path) -> Iterator[Row]:
    commands: list[Command] = []
    for count in (1_000, 10_000):
        old, new = folder / f"old{count}.csv", folder / f"new{count}.csv"
        inputs.write_cases(old, count, 1.0), inputs.write_cases(new, count, 1.1)
        commands.append([BENCHBOOK, "compare", old, new])
    result = json.loads(subprocess.check_output([*commands[0], "--format", "json"]))
    assert math.isclose(result["comparisons"][0]["speedup"]["geomean"], 1.1, rel_tol=0.005)
    small, large, floor = measure(*commands, [sys.executable, "-c", BARE_TEST, *commands[1][-2:]], rounds=QUICK_ROUNDS)
    yield beside_floor("Comparing 10,000 cases of 10 repeats", large, floor, 2, "`read_csv` and `mannwhitneyu`")
    yield scaling("That comparison", small, large)
    yield page("that comparison", commands[1], folder)


def files(folder: Path) -> Iterator[Row]:
    for job, runs in (("tenth", 200), ("all", 2000)):
        (folder / job).mkdir()
        for run in range(runs):
            inputs.write_cases(folder / job / f"run{run}.csv", 1, 1 + run / 1e6)
    tenth, whole = ([BENCHBOOK, "summary", folder / job] for job in ("tenth", "all"))
    small, large, floor = measure(tenth, whole, [sys.executable, "-c", EACH_CSV, whole[-1]])
    yield beside_floor("A folder of 2,000 small CSV files", large, floor, 3, "`read_csv` on each")
    yield scaling("That folder", small, large)


def small(folder: Path) -> Iterator[Row]:
    summary: Command = [BENCHBOOK, "summary", SMALL_LOG]
    ours, floor = measure(summary, [sys.executable, "-c", "import pandas"], rounds=2 * QUICK_ROUNDS)
    yield beside_floor("A small log", ours, floor, 1.6, "`import pandas`")
    ours, floor = measure(
        [*summary, "-o", folder / "report"], [sys.executable, "-c", BARE_PAGE, folder / "a.png"], rounds=QUICK_ROUNDS
    )
    yield beside_floor("The page for that log", ours, floor, 1.8, "importing its libraries and saving one plot")


def site(folder: Path) -> Iterator[Row]:
    notebooks = sorted(Path("notebooks").glob("*.ipynb"))
    steps = (
        shlex.join(map(str, step))
        for path in notebooks
        for step in (
            [BIN / "papermill", path, folder / path.name],
            [BIN / "jupyter-nbconvert", "--to", "html", folder / path.name],
        )
    )
    ours, plain = measure([BENCHBOOK, "report", *notebooks, "-o", folder / "site"], ["sh", "-ec", "; ".join(steps)])
    measured = f"{ours.seconds:.1f} s against {plain.seconds:.1f} s: {plain.seconds / ours.seconds:.2f}×"
    yield (
        "`make report`, all stale",
        "1.8× faster than papermill and nbconvert",
        measured,
        plain.seconds >= 1.8 * ours.seconds,
    )


def ranks(folder: Path) -> Iterator[Row]:
    commands = []
    for count in (8, 64):
        (job := folder / str(count)).mkdir()
        commands.append(checked(job, sum(inputs.write_trace(job / f"{rank}.json", 30, rank) for rank in range(count))))
    few, many = measure(*commands)
    yield (
        "64 ranks of 30 MB",
        "Memory does not grow with ranks",
        f"{many}; 8 ranks {few}",
        many.megabytes < 1.25 * few.megabytes,
    )
    yield page("those ranks", commands[1], folder)
    is_same = subprocess.run([sys.executable, "-c", ON_DASK, commands[0][-1]], check=False).returncode == 0
    yield "8 ranks on a Dask cluster", "The same result", "the same" if is_same else "different", is_same


def checked(path: Path, expected_s: float) -> Command:
    """The summary command for a path, once it has given the right GPU time with no doubt."""
    found = float(subprocess.check_output([sys.executable, "-c", GPU_TIME, path]))
    assert math.isclose(found, expected_s, rel_tol=1e-6), f"{path} has {expected_s} s of GPU time, not {found}"
    return [BENCHBOOK, "summary", path]


def beside_floor(work: str, ours: Cost, floor: Cost, most: float, what: str) -> Row:
    times = ours.seconds / floor.seconds
    return work, f"{most}× {what}", f"{ours} against {floor.seconds:.2f} s: {times:.2f}×", times <= most


def scaling(work: str, tenth: Cost, whole: Cost) -> Row:
    time, memory = whole.seconds / tenth.seconds, whole.megabytes / tenth.megabytes
    return (
        work,
        "12× the time and memory of a tenth",
        f"{whole}: {time:.1f}× and {memory:.1f}×",
        max(time, memory) <= 12,
    )


def page(of: str, command: Command, folder: Path) -> Row:
    (cost,) = measure([*command, "-o", folder / "report"], rounds=1)
    size = (folder / "report/index.html").stat().st_size / 1e6
    return f"The page for {of}", "Under 3 MB", f"{size:.2f} MB, in {cost.seconds:.1f} s", size < 3


def megabytes(summary: Command) -> int:
    return round(Path(summary[-1]).stat().st_size / 1e6)


def hta_python() -> Path:
    if not HTA_HOME.exists():
        subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, HTA_HOME], check=True)
    install = ["pip", "install", "-q", "--compile-bytecode", "-p", HTA_HOME, "HolisticTraceAnalysis==0.5.0", "pandas<3"]
    subprocess.run([BIN / "uv", *install], check=True)
    return HTA_HOME / "bin/python"


def main() -> None:
    parts = {
        part.__name__: part
        for part in (trace, huge, sqlite, csv, text, long, cases, files, small, site, ranks, history)
    }
    if unknown := set(sys.argv[1:]) - set(parts):
        raise SystemExit(f"No part is called {', '.join(unknown)}. The parts are {', '.join(parts)}.")
    print("| Work | Target | Measured | Met |\n|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            for *texts, met in parts[name](Path(folder)):
                print(f"| {' | '.join(texts)} | {'yes' if met else '**no**'} |", flush=True)


main()
