#!/usr/bin/env bash
# Installs the last commit by every route, each into a new home, and approves a call of the real Gemini CLI.
# It makes three release builds. Run it as an ordinary user.
set -euo pipefail
cd "$(dirname "$0")/../.."

exec tests/run.sh --test routes -- --test-threads=1 "$@"
