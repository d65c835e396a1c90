#!/bin/sh
# Installs Gemini Shadow from a checkout, which it builds, or from a release archive.
set -eu

usage() {
  cat <<'END'
usage: install.sh [--prefix DIR] [--no-setup] [--yes]

  --prefix DIR  put the executables in DIR/bin (default: ~/.local)
  --no-setup    do not run `gemini-shadow setup` afterwards
  --yes         let setup ask nothing (the default when there is no terminal)
END
}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

prefix=$HOME/.local
setup=ask
[ -t 0 ] || setup=yes
while [ $# -gt 0 ]; do
  case $1 in
    --prefix)
      [ $# -gt 1 ] || fail "--prefix needs a folder"
      prefix=$2
      shift
      ;;
    --prefix=*) prefix=${1#--prefix=} ;;
    --no-setup) setup=no ;;
    -y | --yes) [ "$setup" = no ] || setup=yes ;;
    -h | --help)
      usage
      exit
      ;;
    *)
      usage >&2
      fail "unknown argument: $1"
      ;;
  esac
  shift
done

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
built=$root/bin
if [ ! -x "$built/gemini-shadow" ]; then
  command -v cargo >/dev/null || fail "building needs Rust; get it from https://rustup.rs, or use a release archive"
  target=${CARGO_TARGET_DIR:-$root/target}
  cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$target"
  built=$target/release
fi

mkdir -p -- "$prefix/bin"
bin=$(CDPATH='' cd -- "$prefix/bin" && pwd)
# The daemon first, so that a new hook never starts an old one.
for name in shadow shadow-session-start shadow-session-end shadow-before-agent shadow-after-agent \
  shadow-before-tool shadow-after-tool shadow-notification relay agent; do
  # Renamed into place, so that a running hook or daemon is not disturbed.
  cp -- "$built/gemini-$name" "$bin/.gemini-$name.new"
  chmod 755 "$bin/.gemini-$name.new"
  mv -f -- "$bin/.gemini-$name.new" "$bin/gemini-$name"
done
echo "Installed the executables in $bin."

case $setup in
  ask) "$bin/gemini-shadow" setup ;;
  yes) "$bin/gemini-shadow" setup --yes ;;
esac
case :$PATH: in
  *:"$bin":*) ;;
  *) echo "That folder is not on your PATH. Add it with: export PATH=\"$bin:\$PATH\"" ;;
esac
