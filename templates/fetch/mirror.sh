#!/bin/sh
# Follows common.sh.
# shellcheck disable=SC2154

open_mirror() {
  mirror=$1
  download "$mirror/SHA256SUMS" .sums
  tr -d '\r' <.sums | sed -En 's|^[^0-9a-fA-F]*([0-9a-fA-F]{64}) [ *]?(\./)?|\L\1 |p' >.index
}
# VERSION PROGRAM [optional]
from_mirror() {
  [ ! -e "$store/$1/$2" ] || return 0
  entry=$(grep -m 1 " $1/$arch/$2$" .index || grep -m 1 " $1/$2$" .index) ||
    { [ $# = 3 ] && return; fail "$mirror/SHA256SUMS does not list $1/$2"; }
  verified "$mirror/${entry#* }" "$1/$2" "${entry%% *}"
  executable "$1/$2"
}
images_from_mirror() {
  grep -E " images/($arch/)?[^/]*\.tar$" .index >.images || return 0
  while read -r sum path; do
    [ -e "$store/images/$sum" ] || [ -e "$store/images/$sum.tar" ] ||
      verified "$mirror/$(echo "$path" | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/?/%3F/g')" "images/$sum.tar" "$sum"
  done <.images
}
