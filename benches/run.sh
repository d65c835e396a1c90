#!/usr/bin/env bash
# Fetches what Gemini Shadow is timed against, then runs the benchmark. Arguments choose its sections.
set -euo pipefail
cd "$(dirname "$0")/.."

for program in jq python3 tmux; do
    command -v "$program" >/dev/null || { echo "benches/run.sh: install $program" >&2; exit 1; }
done
tests/fetch-tools.sh

tools=target/test-tools
# A virtual environment stops working when its folder moves.
if ! "$tools/horncall/bin/horncall" --help &>/dev/null; then
    python3 -m venv --clear "$tools/horncall"
    "$tools/horncall/bin/pip" install --quiet horncall
fi
if [[ ! -x $tools/cc-safety-net/node_modules/.bin/cc-safety-net ]]; then
    mkdir -p "$tools/cc-safety-net"
    npm install --prefix "$tools/cc-safety-net" --no-audit --no-fund cc-safety-net
fi

exec cargo bench --bench speed -- "$@"
