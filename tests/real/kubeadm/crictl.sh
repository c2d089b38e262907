#!/usr/bin/env bash
# Stands in for the two crictl commands that steps use. A container's id is its process's.
set -euo pipefail
case "$*" in
  "ps -q "*"--name ^"*"$")
    name=${*: -1}
    pid=$(cat "/run/lab/${name:1:-1}.pod.pid" 2>/dev/null) || exit 0
    [[ ! -e /proc/$pid ]] || echo "$pid"
    ;;
  "stop --timeout "*)
    kill -KILL "$4"
    while [[ -e /proc/$4 ]]; do sleep 0.1; done
    ;;
  *) exit 2 ;;
esac
