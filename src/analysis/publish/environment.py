"""The environment variables through which the command speaks to a notebook's kernel."""

PARSED_LOGS = "BENCHBOOK_PARSED_LOGS"  # a private file of logs that the command has already read
CALLER = "BENCHBOOK_CALLER"  # JSON: the `folder` where the command ran, and the `values` that it was given
