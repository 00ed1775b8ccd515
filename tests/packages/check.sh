#!/usr/bin/env bash
# check.sh FOLDER: tests the packages in FOLDER in a clean root, and ./run install from a clone.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

check_install() {
  "$here/clone.sh" "$scratch/clone" &&
    timeout 20m "$scratch/clone/run" install --prefix "$scratch/a prefix" &&
    rm -rf "$scratch/clone" &&
    timeout 5m "$here/tour.sh" "$scratch/a prefix"
}

mkdir "$scratch/given"
cp "$1"/*.deb "$1"/*.whl "$here"/{in_root,tour}.sh "$scratch/given"

echo "==> Testing the packages in a clean root, and ./run install from a clone" >&2
# Side by side, since the demos mostly wait.
check_install >"$scratch/install.log" 2>&1 &
status=0
"$here/../../scripts/clean_root.sh" "$scratch/given" ./in_root.sh 15m || status=1
if wait $!; then
  tail -n 1 "$scratch/install.log"
else
  cat "$scratch/install.log"
  status=1
fi
if ((status == 0)); then echo "The packages passed."; else echo "The packages failed."; fi
exit $status
