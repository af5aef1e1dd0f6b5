"""Where jobs run: here, on all cores, or on a Dask cluster. The function is the same."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from analysis.errors import InputError
from analysis.readers.reading import Job, Outcome

_WORTH_PROCESSES = 48 << 20  # below this many bytes, starting workers costs more than it saves
_WORKER_WAIT_S = 30


def map_jobs(function: Callable[[Job], Outcome], jobs: list[Job], scheduler: str | None) -> Iterator[Outcome]:
    if scheduler:
        return _on_cluster(function, jobs, scheduler)
    if len(jobs) < 2 or sum(job.weight for job in jobs) < _WORTH_PROCESSES:
        return map(function, jobs)
    from joblib import Parallel, delayed

    return Parallel(n_jobs=-1, return_as="generator")(delayed(function)(job) for job in jobs)


def _on_cluster(function: Callable[[Job], Outcome], jobs: list[Job], scheduler: str) -> Iterator[Outcome]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("A scheduler needs Dask. Install benchbook with its `cluster` extra.") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        advice = "Give the address that `dask scheduler` prints."
        raise InputError(f"Cannot reach the Dask scheduler at {scheduler} ({error}). {advice}") from None
    with client:
        # Dask runs a job again if its worker dies.
        for job, future in zip(jobs, client.map(function, jobs, pure=False), strict=True):
            while not future.done():
                _require_worker(client, scheduler)
                with suppress(TimeoutError):
                    future.exception(timeout=2)  # waits, without raising it
            try:
                yield future.result()
            except KilledWorker:
                raise job.files[0].error("every worker that read it died. Give the workers more memory.") from None


def _require_worker(client: Any, scheduler: str) -> None:
    """Without one, Dask would wait for ever."""
    if client.nthreads():
        return
    print(f"Waiting up to {_WORKER_WAIT_S} s for a Dask worker.", file=sys.stderr)
    try:
        client.wait_for_workers(1, timeout=_WORKER_WAIT_S)
    except TimeoutError:
        raise InputError(f"The Dask scheduler at {scheduler} has no workers. Start one with `dask worker`.") from None
