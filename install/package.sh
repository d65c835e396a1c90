#!/usr/bin/env bash
# Makes a release archive and its checksum, for the machine that it runs on, and prints the archive's path.
#
# usage: package.sh [TARGET]     TARGET is a Rust target that runs here, such as x86_64-unknown-linux-musl
set -euo pipefail
cd "$(dirname "$0")/.."

build=(cargo build --release --locked)
target_dir=${CARGO_TARGET_DIR:-target}
built=$target_dir/release
target=${1:-$(rustc -vV | sed -n 's/^host: //p')}
if (($#)); then
    build+=(--target "$target")
    built=$target_dir/$target/release
fi
"${build[@]}"

suffix=''
installer=install.sh
if [[ $target == *windows* ]]; then
    suffix=.exe
    installer=install.ps1
fi
version=$("$built/gemini-shadow$suffix" --version)
name=gemini-shadow-${version##* }-$target
dist=$target_dir/dist
stage=$dist/$name
rm -rf "$stage"
mkdir -p "$stage/bin" "$stage/install"

for source in src/bin/*.rs; do
    cp "$built/$(basename "$source" .rs)$suffix" "$stage/bin"
done
cp "install/$installer" install/*.example "$stage/install"
cp -R plugin docs LICENSE ./*.md "$stage"
"$built/gemini-shadow$suffix" manuals "$stage/share" >&2
chmod -R u+rwX,go=rX "$stage"

cd "$dist"
if [[ $suffix ]]; then
    archive=$name.zip
    rm -f "$archive"
    7z a -tzip "$archive" "$name" >&2
else
    archive=$name.tar.gz
    # Without the variable, macOS adds a ._ file for each extended attribute.
    COPYFILE_DISABLE=1 tar -czf "$archive" "$name"
fi
rm -rf "$name"
if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi >"$archive.sha256"
echo "$PWD/$archive"
