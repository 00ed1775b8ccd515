#!/usr/bin/env bash
# clone.sh FOLDER: clones this checkout there by a git URL, with what is not committed yet.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
origin=$(mktemp -d)
trap 'rm -rf "$origin"' EXIT

snapshot() { git -C "$root" --git-dir="$origin" --work-tree=. "$@"; }

git init --quiet --bare --initial-branch=main "$origin"
snapshot add --all
snapshot -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message Snapshot
git clone --quiet "file://$origin" "$1"
