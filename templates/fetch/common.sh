#!/bin/sh
# Functions that fill a host's store, which `store` names. Nothing enters it until `finish`.
set -eu
: "${store:?}"
fail() { echo "$*" >&2 && exit 1; }
case $(uname -m) in
  x86_64) arch=amd64 machine=3e ;;
  aarch64) arch=arm64 machine=b7 ;;
  *) fail "there are no programs for $(uname -m)" ;;
esac
rm -rf "$store/.new" && mkdir -p "$store/.new" && cd "$store/.new" || exit
trap 'cd / && rm -rf "$store/.new" && rmdir --ignore-fail-on-non-empty "$store"' EXIT

download() { curl -fsSLg --retry 2 --connect-timeout 20 --speed-time 60 --create-dirs -o "$2" "$1" || fail "cannot download $1"; }
# URL FILE SUMS
verified() {
  download "$1" "$2"
  echo "$3" | grep -qi "$(sha256sum <"$2" | cut -c1-64)" || fail "$1 does not match its checksum"
}
executable() {
  [ "$(head -c 4 "$1" | tail -c 3)" != ELF ] || [ "$(od -An -tx1 -j18 -N1 "$1")" = " $machine" ] || fail "$1 is not built for $arch"
  chmod 755 "$1"
}

finish() {
  for file in */*; do
    [ ! -e "$file" ] || { sync "$file" && mkdir -p "$store/${file%/*}" && mv "$file" "$store/$file"; } || exit
  done
}
