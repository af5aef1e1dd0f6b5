"""A history of 5,000 series against asv's step detection on the same values."""

import csv
import json
import math
import random
import subprocess
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from benchmarks.measuring import measure

BIN = Path(sys.executable).parent
ASV_HOME = Path(".build/asv")
# asv gets the bare values, so it has nothing to parse but one list of lists.
ASV = """import json, sys; from asv.step_detect import detect_steps
print(sum(len(detect_steps(values)) - 1 for values in json.load(open(sys.argv[1]))))"""
CHANGED = """import sys, analysis
print(analysis.history(sys.argv[1]).changes["benchmark"].nunique())"""
SERIES, RUNS = 5_000, 200


def history(folder: Path) -> Iterator[tuple[str, str, str, bool]]:
    table, values = folder / "history.csv", folder / "values.json"
    changed = write_history(table, values)
    found = int(subprocess.check_output([sys.executable, "-c", CHANGED, table]))
    assert math.isclose(found, changed, rel_tol=0.03), f"{changed} series changed, not {found}"
    ours, theirs = measure([BIN / "benchbook", "history", table], [asv_python(), "-c", ASV, values])
    measured = f"{ours}; asv {theirs}: {theirs.seconds / ours.seconds:.1f}× faster"
    yield (
        f"{SERIES:,} series of {RUNS} runs",
        "Faster than asv's `detect_steps`",
        measured,
        ours.seconds < theirs.seconds,
    )


def write_history(table: Path, values: Path) -> int:
    """Series with 2% noise, of which every second has a step. Gives the number of those."""
    rng = random.Random(0)
    series = [one_series(rng, has_step=number % 2 == 1) for number in range(SERIES)]
    values.write_text(json.dumps(series))
    with table.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["commit", "date", "benchmark", "time_s"])
        for run in range(RUNS):
            stamp = f"{rng.getrandbits(40):010x}", date(2026, 1, 1) + timedelta(run)
            rows.writerows([*stamp, f"case_{number}", own[run]] for number, own in enumerate(series))
    return SERIES // 2


def one_series(rng: random.Random, has_step: bool) -> list[float]:
    level, start, step = rng.uniform(-7, 0), rng.randrange(10, RUNS - 10), has_step * rng.uniform(0.05, 0.3)
    return [float(f"{math.exp(level + step * (run >= start) + rng.gauss(0, 0.02)):.6g}") for run in range(RUNS)]


def asv_python() -> Path:
    if not ASV_HOME.exists():
        subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, ASV_HOME], check=True)
    subprocess.run([BIN / "uv", "pip", "install", "-q", "--compile-bytecode", "-p", ASV_HOME, "asv==0.6.6"], check=True)
    return ASV_HOME / "bin/python"
