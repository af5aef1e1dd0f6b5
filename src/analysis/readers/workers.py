"""Where jobs run: here, on all cores, or on a Dask cluster. The function is the same."""

from collections.abc import Callable, Iterator

from analysis.errors import InputError
from analysis.readers.reading import Job, Outcome

_WORTH_PROCESSES = 48 << 20  # below this many bytes, starting workers costs more than it saves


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
        raise InputError(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {scheduler} has no workers. Start one with `dask worker`."
            ) from None
        # Dask runs a job again if its worker dies.
        for job, future in zip(jobs, client.map(function, jobs, pure=False), strict=True):
            try:
                yield future.result()
            except KilledWorker:
                raise job.files[0].error("every worker that read it died. Give the workers more memory.") from None
