#!/usr/bin/env bash
# Writes the result to the job summary and to a file for the comment. The last step fails the job, so that both go out.
set -euo pipefail

result=$RUNNER_TEMP/benchbook.md
errors=$RUNNER_TEMP/benchbook.err
arguments=(compare --format markdown)
[[ -z $FAIL_IF_SLOWER ]] || arguments+=("--fail-if-slower=$FAIL_IF_SLOWER")
[[ -z $REPORT ]] || arguments+=("--output=$REPORT")
while read -r option; do
    [[ -z $option ]] || arguments+=("$option")
done <<<"$OPTIONS"

title=${NAME//[^[:alnum:] ._-]/_}
printf '<!-- benchbook: %s -->\n### %s\n\n' "${title//--/-}" "$title" >"$result"
status=0
"$RUNNER_TEMP/benchbook/bin/benchbook" "${arguments[@]}" -- "$BASELINE" "$CANDIDATE" >>"$result" 2>"$errors" || status=$?
if ((status > 1)); then
    # Indented, the message is a code block that no text from the logs can leave.
    printf '**The logs could not be compared.**\n\n' >>"$result"
    tr '\r' ' ' <"$errors" | sed 's/^/    /' >>"$result"
fi

sed 's/^/benchbook| /' "$result" # with a prefix, no line can pass for a workflow command
cat "$result" >>"$GITHUB_STEP_SUMMARY"
echo "status=$status" >>"$GITHUB_OUTPUT"
