#!/bin/sh
# Follows common.sh.
# shellcheck disable=SC2154

# The usual build of containerd needs glibc 2.35, which the Red Hat family has only from its release 10.
# shellcheck disable=SC2034
case $(getconf GNU_LIBC_VERSION) in
  *" 2."3[5-9] | *" 2."[4-9]?) static= ;;
  *) static=-static ;;
esac

# PATH URL CHECKSUM_URL [MEMBER]
from_upstream() {
  [ ! -e "$store/$1" ] || return 0
  got=.${2##*/}
  [ -e "$got" ] || { download "$3" .sums && verified "$2" "$got" "$(cat .sums)"; }
  mkdir -p "${1%/*}"
  if [ $# = 4 ]; then tar -xzOf "$got" "$4" >"$1"; else mv "$got" "$1"; fi
  executable "$1"
}
