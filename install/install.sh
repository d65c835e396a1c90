#!/bin/sh
# Installs Gemini Shadow from a checkout, which it builds, or from a release archive.
set -eu

usage() {
  cat <<'END'
usage: install.sh [--prefix DIR] [--no-setup] [--yes]

  --prefix DIR  put the executables in DIR/bin and the manuals in DIR/share (default: ~/.local)
  --no-setup    only fill DIR/bin: no man pages, completions or `gemini-shadow setup`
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
if [ ! -e "$built/gemini-shadow" ]; then
  command -v cargo >/dev/null || fail "building needs Rust; get it from https://rustup.rs, or use a release archive"
  command -v "${CC:-cc}" >/dev/null || fail "building needs a C compiler; install build-essential, gcc or Xcode's tools"
  echo "Building, which takes a few minutes the first time."
  target=${CARGO_TARGET_DIR:-$root/target}
  cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$target"
  built=$target/release
fi

"$built/gemini-shadow" --version >/dev/null || fail "these executables do not run here; get the archive for $(uname -sm)"

# The shell leaves the ~ of --prefix=~/x as it is.
case $prefix in \~ | \~/*) prefix=$HOME${prefix#?} ;; esac
if ! mkdir -p -- "$prefix/bin" || [ ! -w "$prefix/bin" ]; then
  fail "cannot write to $prefix/bin; choose another folder with --prefix"
fi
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

# Said last, where it is seen, even if setup is cut short.
explain_path() {
  case :$PATH: in *:"$bin":*) return ;; esac
  quoted=$(printf %s "$bin" | sed 's/["$`\\]/\\&/g')
  printf '\n%s is not on your PATH. Run this, and add it to your start-up file:\n' "$bin"
  case ${SHELL:-} in
    */fish) printf '  fish_add_path "%s"\n' "$quoted" ;;
    *) printf '  export PATH="%s:%s"\n' "$quoted" "\$PATH" ;;
  esac
}
trap explain_path EXIT
trap 'exit 130' INT

[ "$setup" != no ] || exit 0
"$bin/gemini-shadow" manuals "${bin%/bin}/share" || echo "Going on without them."
if [ "$setup" = yes ]; then set -- --yes; else set --; fi
PATH=$PATH:$bin "$bin/gemini-shadow" setup "$@"
