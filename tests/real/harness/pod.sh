#!/usr/bin/env bash
# Run a command that sees the system's programs and its pod's volumes, and no other file of the host.
# Needs a mount namespace of its own.
# usage: pod.sh [TYPE ro|rw SOURCE TARGET]... -- COMMAND...
set -euo pipefail
root=$(mktemp -d)
mkdir "$root/tmp"

volume() { # TYPE ro|rw SOURCE TARGET
  case $1 in
    File) [[ -f $3 ]] ;;
    Directory) [[ -d $3 ]] ;;
    FileOrCreate) [[ -f $3 ]] || { [[ ! -e $3 ]] && touch "$3"; } ;;
    DirectoryOrCreate) mkdir -p "$3" ;;
    *) [[ -e $3 ]] || mkdir -p "$3" ;;
  esac || {
    echo "error: hostPath type check failed: $3 is not a ${1%OrCreate}" >&2
    exit 1
  }
  if [[ -d $3 ]]; then
    mkdir -p "$root$4"
  elif [[ ! -e $root$4 ]]; then
    mkdir -p "$(dirname "$root$4")"
    touch "$root$4"
  fi
  mount --rbind "$3" "$root$4"
  [[ $2 == rw ]] || mount -o remount,bind,ro "$root$4"
}

for path in /usr /lib /lib64 /proc /dev /sys /lab /etc/hosts /etc/resolv.conf; do volume Any rw $path $path; done
while [[ $1 != -- ]]; do
  volume "${@:1:4}"
  shift 4
done
exec chroot "$root" "${@:2}"
