#!/usr/bin/env bash
# Checks the other platforms from Debian: builds for Windows and runs that under wine, runs the PowerShell parts in
# PowerShell, and type-checks for macOS. Installs what it needs. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

rust_version=1.96.0
cross=$PWD/target/cross
tools=$cross/tools
windows=x86_64-pc-windows-gnu
macos=aarch64-apple-darwin

fail() {
    echo "tests/wine.sh: $*" >&2
    exit 1
}

if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then
    packages=(wine wine64 gcc-mingw-w64-x86-64)
    ((EUID == 0)) || fail "install wine and a compiler: sudo apt-get install ${packages[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
if [ ! -x "$tools/bin/pwsh" ]; then
    command -v micromamba >/dev/null || fail "PowerShell and Rust's sources come from conda-forge: install micromamba"
    micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
        powershell {rust,rust-src,rust-std-$macos}=$rust_version
fi

cross_cargo() {
    PATH=$tools/bin:$PATH RUSTC_BOOTSTRAP=1 cargo "$@" --locked --target-dir "$cross"
}

# conda-forge has no standard library for this target, so it is built from source.
cross_cargo build -Zbuild-std --target $windows

# Rust's random numbers come from a library that wine 8 lacks.
built=$cross/$windows/debug
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$cross/prng.def"
x86_64-w64-mingw32-gcc -shared -o "$built/bcryptprimitives.dll" "$cross/prng.def"

export WINEPREFIX=$cross/wine WINEDEBUG=-all
# Ends whatever still runs in this prefix, which is the tests' own.
trap 'wineserver --kill || true' EXIT
[ -d "$WINEPREFIX" ] || wine wineboot --init
cp "$built/bcryptprimitives.dll" "$WINEPREFIX/drive_c/windows/system32/"
WINDOWS_BUILD=$built PWSH=$tools/bin/pwsh cargo test --test wine "$@"

# A check links nothing, so the C parts, which need Apple's compiler, are left out.
CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true SDKROOT=/ cross_cargo check --target $macos
