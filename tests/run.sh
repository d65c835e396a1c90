#!/usr/bin/env bash
# Fetches what the tests need, then runs them. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

tests/fetch-tools.sh
exec cargo test "$@"
