#!/usr/bin/env bash
# Keeps one comment on the pull request up to date. A fork's token is read-only, so a refusal is only a notice.
set -euo pipefail
[[ $COMMENT == true && -n $PULL_REQUEST ]] || exit 0

result=$RUNNER_TEMP/benchbook.md
issues=repos/$GITHUB_REPOSITORY/issues
MARKER=$(head -n 1 "$result")
export MARKER

post() {
    local earlier
    earlier=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq '.[] | select(.body | startswith(env.MARKER)) | .id') || return
    if [[ -n $earlier ]]; then
        gh api --method PATCH "$issues/comments/${earlier%%$'\n'*}" --field "body=@$result"
    else
        gh api --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$result"
    fi
}

post >/dev/null || echo "::notice::benchbook could not comment, as on a fork's pull request. The result is in the job summary."
