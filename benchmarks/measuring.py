"""Time whole processes."""

import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

Command = list[str | Path]
ROUNDS = int(os.environ.get("ROUNDS", "3"))  # `make bench ROUNDS=1` is rougher, and three times as quick


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(*commands: Command, rounds: int = ROUNDS) -> list[Cost]:
    """The median cost of each command. They take turns, so that a busy machine slows them alike."""
    runs = [[_run(command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]


def _run(command: Command) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
