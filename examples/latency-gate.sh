#!/usr/bin/env bash
# A CI gate: latency-gate.sh BEFORE AFTER [flags of tokenpace compare]
#
# BEFORE and AFTER are two endpoints, which are measured in turns, or two files of records. It fails
# on a regression, and leaves a comment for the pull request in latency.md.
set -uo pipefail

"${TOKENPACE:-tokenpace}" compare "$@" --markdown >latency.md
status=$?
cat latency.md
if [[ -n ${GITHUB_STEP_SUMMARY:-} ]]; then cat latency.md >>"$GITHUB_STEP_SUMMARY"; fi

# 3 is undecided. That passes, unless its heading gives a reason for doubt or STRICT is set.
if ((status == 3)) && [[ -z ${STRICT:-} && $(head -n 1 latency.md) == *undecided ]]; then
  exit 0
fi
exit "$status"
