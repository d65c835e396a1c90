#!/usr/bin/env bash
# Fetches what the tests and the benchmark need.
set -euo pipefail
cd "$(dirname "$0")/.."

gemini_version=0.72.0
gemini_dir=target/test-tools/gemini
PATH=$PATH:/usr/sbin

fail() {
    echo "tests/fetch-tools.sh: $*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

have cargo || fail "cargo is missing: install Rust from https://rustup.rs"
have git || fail "git is missing: install it"
have make || fail "make is missing: install it"
if ! have node || ! have npm || (($(node -p 'parseInt(process.versions.node)') < 20)); then
    fail "the tests run the real Gemini CLI: install Node.js 20 or newer, with npm"
fi

if ! have inspircd || ! have atheme-services || { [[ $OSTYPE == linux* ]] && ! have faketime; }; then
    if ((EUID != 0)) || ! have apt-get; then
        fail "the tests need an IRC server and a false clock: 'sudo apt-get install inspircd atheme-services faketime'"
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends inspircd atheme-services faketime
fi

if ! grep -qs "\"version\": \"$gemini_version\"" "$gemini_dir/node_modules/@google/gemini-cli/package.json"; then
    mkdir -p "$gemini_dir"
    npm install --prefix "$gemini_dir" --no-audit --no-fund "@google/gemini-cli@$gemini_version"
fi
