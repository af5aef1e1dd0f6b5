name: benchbook
description: Compare benchmark or profiler logs, fail on a regression, and report in the job summary and one comment.
inputs:
  baseline:
    description: The baseline's log, or its folder of repeated runs.
    required: true
  candidate:
    description: The candidate's log or folder.
    required: true
  fail-if-slower:
    description: The gate's threshold in percent. Empty for no gate.
    default: "5"
  options:
    description: More options for `benchbook compare`, one argument on each line, such as `--threshold=decode=10`.
    default: ""
  report:
    description: A folder for the HTML report. Empty for none.
    default: ""
  name:
    description: Heads the comment. Each name keeps its own comment, so give one to each job of a matrix.
    default: benchbook
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  token:
    description: The token for the comment.
    default: ${{ github.token }}
outputs:
  status:
    description: The command's exit status. 0 is a pass, 1 a failed gate, and 2 logs that cannot be compared.
    value: ${{ steps.compare.outputs.status }}
runs:
  using: composite
  steps:
    - name: Install benchbook
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
    - name: Compare
      id: compare
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/compare.sh"
      env:
        BASELINE: ${{ inputs.baseline }}
        CANDIDATE: ${{ inputs.candidate }}
        FAIL_IF_SLOWER: ${{ inputs.fail-if-slower }}
        OPTIONS: ${{ inputs.options }}
        REPORT: ${{ inputs.report }}
        NAME: ${{ inputs.name }}
    - name: Comment
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/comment.sh"
      env:
        COMMENT: ${{ inputs.comment }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
    - name: Gate
      shell: bash
      run: exit "$STATUS"
      env:
        STATUS: ${{ steps.compare.outputs.status }}
