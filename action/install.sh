#!/usr/bin/env bash
# Installs benchbook apart from the job's own Python packages, once for each job.
set -euo pipefail

home=$RUNNER_TEMP/benchbook
if [[ ! -x $home/bin/benchbook ]]; then
    python3 -m venv "$home"
    "$home/bin/python" -m pip install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
fi
