#!/usr/bin/env bash
# from_source.sh [WORD...]: ./run WORD... from a clone in a clean root; by default, the demo and the tests.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

command='./run demo; ./run test'
if (($#)); then command="./run ${*@Q}"; fi
"$here/clone.sh" "$scratch/clone"
"$here/../../scripts/clean_root.sh" "$scratch/clone" "$command"
