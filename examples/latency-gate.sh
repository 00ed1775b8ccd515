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

# 3 is undecided: nothing was shown to be slower. Set STRICT=1 to fail on that too.
if ((status == 3)) && [[ -z ${STRICT:-} ]]; then exit 0; fi
exit "$status"
