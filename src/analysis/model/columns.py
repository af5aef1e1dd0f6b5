"""The columns of the tidy tables. docs/api.md describes those that are public."""

MEASUREMENT_COLUMNS = ["metric", "value", "unit", "statistic", "source", "line"]
FAILURE_COLUMNS = ["metric", "reason", "runs", "source", "line"]
SETTING_COLUMNS = ["name", "value", "source", "line"]
CASE_COLUMNS = [
    "baseline", "candidate", "speedup", "low", "high", "p_value", "verdict",
    "statistic", "baseline_repeats", "candidate_repeats", "pooled", "fails_gate", "within_threshold",
]  # fmt: skip
SOURCE_COLUMNS = ["source", "format", "hardware", "path", "sha256", "commit", "date", "host"]

# A profile is known by these. `profile_id` numbers the profiles of one Logs, and joins the tables below;
# `profile` is only what a reader sees.
PROFILE_IDENTITY = ["source", "tool", "line", "rank", "device"]
KERNEL_COLUMNS = [
    "profile", "name", "short_name", "printed_name", "kind", "category", "tensor_core", "startup", "rule",
    "calls", "time_s", "source", "line", "profile_id",
]  # fmt: skip
TIMELINE_COLUMNS = ["span_s", "busy_s", "idle_s", "compute_s", "communication_s", "overlap"]
PROFILE_COLUMNS = [
    "profile", "run", "tool", "gpu", "rank", "world_size", "device", "steps", "ranges", *TIMELINE_COLUMNS,
    "source", "line", "profile_id",
]  # fmt: skip
ACTIVITY_COLUMNS = ["profile", "start_s", "end_s", "compute", "communication", "memory", "profile_id"]
