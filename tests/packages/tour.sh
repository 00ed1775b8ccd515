#!/usr/bin/env bash
# tour.sh PREFIX: uses the tokenpace that is installed there, from an empty folder.
set -euo pipefail
trap 'echo "FAILED at line $LINENO of tour.sh: $BASH_COMMAND" >&2; tail -n 20 ./*.txt >&2' ERR

tokenpace=$1/bin/tokenpace
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export TOKENPACE_DB=$folder/runs.db

"$tokenpace" demo >demo.txt 2>&1
grep -q 'Now ask the same of your own endpoint' demo.txt
"$tokenpace" report last --html run.html >report.txt 2>&1
grep -q 'sim/frontier' run.html
grep -q '</html>' run.html

# tune starts its engine under a second copy of the running program.
cat >recipe.toml <<RECIPE
command = ["$tokenpace", "sim", "--listen", "127.0.0.1:{port}", "--tpot", "{tpot}"]
ready = { path = "/v1/models", timeout = "1m" }
vary = { tpot = ["1ms", "2ms"] }
RECIPE
"$tokenpace" tune recipe.toml --requests 3 --output-tokens 3 --rounds 2 >tune.txt 2>&1 || (($? == 3))
grep -q 2ms tune.txt

test -s "$(echo "$1"/share/man/man1/tokenpace.1*)"
echo "ok: the demo, a page and tune, from $tokenpace"
