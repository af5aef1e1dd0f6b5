"""Small logs, made to order."""

import csv
import io
import json


def times_csv(cases, header="case,time_s"):
    """`cases` maps each name to its repeats."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows((name, time) for name, times in cases.items() for time in times)
    return f"{header}\n{text.getvalue()}"


def kernel_csv(kernels, count="Instances"):
    """An Nsight Systems summary. `kernels` maps each name to its calls and nanoseconds."""
    total = sum(time for _, time in kernels.values())
    text = io.StringIO()
    rows = ((f"{100 * time / total:.3f}", time, calls, name) for name, (calls, time) in kernels.items())
    csv.writer(text, lineterminator="\n").writerows(rows)
    return f"Time (%),Total Time (ns),{count},Name\n{text.getvalue()}"


def trace(events, rank=None, gpu="A100", steps=1, world_size=None, **dump_options):
    """A PyTorch trace. Each event is a name, a start and a duration in µs, and perhaps a device."""
    kernels = [
        {"ph": "X", "cat": "kernel", "name": name, "pid": sum(device), "tid": 7, "ts": start, "dur": duration}
        for name, start, duration, *device in events
    ]
    marks = [
        {"ph": "X", "cat": "user_annotation", "name": f"ProfilerStep#{n}", "ts": 0, "dur": 1} for n in range(steps)
    ]
    devices = [{"id": device, "name": gpu} for device in range(2)]
    job = {"rank": rank} | ({"world_size": world_size} if world_size else {})
    content = {"traceEvents": marks + kernels, "deviceProperties": devices, "distributedInfo": job}
    return json.dumps(content, **dump_options)


def kinds(result):
    return [finding.kind for finding in result.findings]


def messages(result):
    return " ".join(note.message for note in result.notes)


def span(category, name, start, duration, tid=1, pid=9, **arguments):
    """A complete event of a PyTorch trace, in µs."""
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": start,
        "dur": duration,
        "args": arguments,
    }


def launched(name, correlation, at, start, duration, tid=1, device=0):
    """A launch that takes 2 µs, and its kernel."""
    return [
        span("cuda_runtime", "cudaLaunchKernel", at, 2, tid, correlation=correlation),
        span("kernel", name, start, duration, 7, device, correlation=correlation),
    ]


def linked_trace(events, gpu="NVIDIA H100 80GB HBM3"):
    return json.dumps({"deviceProperties": [{"id": 0, "name": gpu}], "traceEvents": events})


def stepped(times, pause=0, kernel="gemm"):
    """A step for each time, in which `forward` runs that long in aten::mm, and `update` for 10 µs in no operator."""
    events, now = [], 1000
    for step, time in enumerate(times):
        begin, now = now, now + pause
        events += [span("user_annotation", "forward", now, 5), span("cpu_op", "aten::mm", now, 4)]
        events += launched(kernel, 2 * step + 1, now, now + 2, time)
        events += [
            span("user_annotation", "update", now + 5, 5),
            *launched("sgd", 2 * step + 2, now + 5, now + 2 + time, 10),
        ]
        now += time + 12
        events.append(span("user_annotation", f"ProfilerStep#{step}", begin, now - begin))
    return events
