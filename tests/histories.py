"""Made-up histories whose changes are known."""

import datetime
import hashlib

import numpy as np

RUNS, STEP_AT = 24, 15


def commit(run):
    return hashlib.sha1(f"run {run}".encode()).hexdigest()


def day(run):
    return datetime.date(2026, 1, 20) + datetime.timedelta(run)


def noisy(levels, noise=0.01, seed=0):
    return np.asarray(levels, dtype=float) * np.exp(np.random.default_rng(seed).normal(0, noise, len(levels)))


def stepped(runs=RUNS, at=STEP_AT, factor=1.3, seed=0):
    return noisy([10] * at + [10 * factor] * (runs - at), seed=seed)


# In milliseconds: decode gets 30% slower at STEP_AT, and encode stays as it is.
SUITE = {"decode": stepped(), "encode": noisy([4] * RUNS, seed=1)}


def table(series, header="commit,date,benchmark,time_ms", start=lambda run: f"{commit(run)},{day(run)}", runs=None):
    runs = range(len(next(iter(series.values())))) if runs is None else runs
    rows = (f"{start(run)},{name},{values[run]}" for run in runs for name, values in series.items())
    return "\n".join([header, *rows, ""])


def one_run(run, factor=1):
    return "".join(["benchmark,time_ms\n", *(f"{name},{own[run] * factor:.5f}\n" for name, own in SUITE.items())])


def changes(result):
    """Each change as its series' labels, its run and its verdict."""
    return [
        (" ".join(series["labels"].values()), change["run"], change["verdict"])
        for series in result.to_dict()["series"]
        for change in series["changes"]
    ]
