"""The environment variables through which the command speaks to a notebook's kernel."""

PARSED_LOGS = "BENCHBOOK_PARSED_LOGS"  # a private file of logs that the command has already read
CALLER_FOLDER = "BENCHBOOK_CALLER_FOLDER"  # where relative paths in parameters start
