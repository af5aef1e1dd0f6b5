"""Seeded inputs of realistic shape. Each writer returns the total time in seconds that it put in."""

import random
import sqlite3
from array import array
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

_FUNCTOR = "at::native::BinaryFunctor<float, float, float, at::native::binary_internal::MulFunctor<float> >"
_KERNELS = [
    name
    for size in range(32, 32 * 41, 32)
    for name in (
        f"void at::native::vectorized_elementwise_kernel<{size}, {_FUNCTOR}, Array<char*, 3> >(int, {_FUNCTOR})",
        f"sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize{size}x128x64_warpgroupsize2x1x1_execute_kernel__5x_cublas",
        f"void at::native::reduce_kernel<{size}, 1, at::native::ReduceOp<float, at::native::MeanOps<float>, int> >()",
    )
]
_COLLECTIVE = "ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*, unsigned long, ncclWork*)"
_OPERATORS = ("aten::linear", "aten::t", "aten::addmm", "aten::empty", "aten::view")
_LAUNCHES_A_STEP = 2300
_STEPS_A_MEGABYTE = 0.2


def write_trace(path: Path, megabytes: int, rank: int = 0, one_line: bool = False) -> float:
    rng, total_us, now = random.Random(rank), 0, 1_700_000_000_000_000
    separator = "," if one_line else ",\n  "
    with path.open("w") as file:
        file.write(f'{{"schemaVersion": 1, "distributedInfo": {{"backend": "nccl", "rank": {rank}}}, ')
        file.write('"deviceProperties": [{"id": 0, "name": "NVIDIA H100"}], "traceEvents": [')
        for step in range(round(megabytes * _STEPS_A_MEGABYTE)):
            begin, events = now, []
            for launch in range(step * _LAUNCHES_A_STEP + 1, (step + 1) * _LAUNCHES_A_STEP + 1):
                duration = rng.randint(200, 900) if launch % 50 == 0 else rng.randint(2, 60)
                events += _launch(launch, _COLLECTIVE if launch % 50 == 0 else rng.choice(_KERNELS), now, duration)
                total_us, now = total_us + duration, now + 70
            events.append(
                _event("user_annotation", f"ProfilerStep#{step}", 9, 9, begin, now - begin, '"External id": 0')
            )
            file.write(separator.join(events) + separator)
        file.write(f'{{"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": {now}}}]}}')
    return total_us * 1e-6


def _launch(number: int, kernel: str, now: int, duration: int) -> Iterator[str]:
    """Nested host operators, the runtime call, a pair of flow events, and the kernel."""
    ids, stream = f'"External id": {number}, "correlation": {number}', 20 if kernel == _COLLECTIVE else 7
    for depth, operator in enumerate(_OPERATORS):
        shapes = '"Input Dims": [[64, 1024], [1024, 4096], []], "Input type": ["float", "float", "Scalar"]'
        yield _event(
            "cpu_op",
            operator,
            9,
            9,
            now + depth,
            40 - 4 * depth,
            f'"External id": {number}, "Ev Idx": {number}, {shapes}',
        )
    yield _event("cuda_runtime", "cudaLaunchKernel", 9, 9, now + 6, 5, f'{ids}, "cbid": 211')
    flow = f'"id": {number}, "cat": "ac2g", "name": "ac2g"'
    yield f'{{"ph": "s", {flow}, "pid": 9, "tid": 9, "ts": {now + 6}}}'
    yield f'{{"ph": "f", {flow}, "pid": 0, "tid": {stream}, "ts": {now + 20}, "bp": "e"}}'
    shape = '"registers per thread": 32, "blocks per SM": 4.27, "grid": [564, 1, 1], "block": [128, 1, 1]'
    where = f'"queued": 0, "device": 0, "context": 1, "stream": {stream}'
    yield _event(
        "kernel", kernel, 0, stream, now + 20, duration, f'{ids}, {where}, {shape}, "est. achieved occupancy %": 27'
    )


def _event(category: str, name: str, pid: int, tid: int, start: int, duration: int, arguments: str) -> str:
    place = f'"pid": {pid}, "tid": {tid}, "ts": {start}, "dur": {duration}'
    return f'{{"ph": "X", "cat": "{category}", "name": "{name}", {place}, "args": {{{arguments}}}}}'


def write_launch_csv(path: Path, rows: int) -> float:
    """As rocprofv3 writes it."""
    rng, total_ns, now = random.Random(0), 0, 342_331_487_558_371
    with path.open("w") as file:
        file.write("Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size_X\n")
        for row in range(rows):
            duration = rng.randint(2_000, 60_000)
            file.write(f'"KERNEL_DISPATCH","Agent 1",2,{row},"{rng.choice(_KERNELS)}",{now},{now + duration},24576\n')
            total_ns, now = total_ns + duration, now + duration + 900
    return total_ns * 1e-9


def write_text_log(path: Path, megabytes: int, steps: int = 2000) -> float:
    """A training log with an nvprof summary after every so many lines."""
    rng, total_us = random.Random(0), 0
    with path.open("w") as file:
        while file.tell() < megabytes * 1e6:
            file.writelines(
                f"step {step} loss {rng.random():.4f} lr 0.001 items 4096 cache warm\n" for step in range(steps)
            )
            times = sorted((rng.randint(100, 999) for _ in _KERNELS), reverse=True)
            file.write("==7== Profiling result:\nTime(%)      Time     Calls       Avg       Min       Max  Name\n")
            for time, name in zip(times, _KERNELS, strict=True):
                file.write(f"{time / sum(times):7.2%}  {time}.00us         1  {f'{time}.00us  ' * 3}{name}\n")
            total_us += sum(times)
    return total_us * 1e-6


def write_cases(path: Path, cases: int, speedup: float) -> float:
    """Ten repeats of each case, with 3% noise."""
    rng = random.Random(speedup)
    times = [(case, (1 + case % 97) / speedup * rng.gauss(1, 0.03)) for case in range(cases) for _ in range(10)]
    path.write_text("case,time_s\n" + "".join(f"case_{case},{time:.6f}\n" for case, time in times))
    return sum(time for _, time in times)


def write_sqlite(path: Path, kernels: int, devices: int = 1) -> float:
    """As Nsight Systems exports it: a launch for each kernel, and an NVTX range around every hundred."""
    rng, process = random.Random(0), (1 << 48) + (9 << 24)
    durations = array("i", (rng.randint(2_000, 60_000) for _ in range(kernels)))
    names = ["cudaLaunchKernel_v7000", *_KERNELS]
    tables = {
        "StringIds(id INTEGER PRIMARY KEY, value)": enumerate(names),
        "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId)": (
            (70_000 * n, 70_000 * n + 5_000, process + 9, n + 1, 0) for n in range(kernels)
        ),
        "CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, correlationId, globalPid, demangledName)": (
            (70_000 * n + 9_000, 70_000 * n + 9_000 + time, n % devices, n + 1, process, rng.randrange(1, len(names)))
            for n, time in enumerate(durations)
        ),
        "NVTX_EVENTS(start, end, eventType, text, globalTid)": (
            (70_000 * n, 70_000 * (n + 100), 59, f"layer {n // 100 % 24}", process + 9) for n in range(0, kernels, 100)
        ),
    }
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            database.executemany(f"INSERT INTO {table.partition('(')[0]} VALUES ({'?, ' * table.count(',')}?)", rows)
    return sum(durations) * 1e-9
