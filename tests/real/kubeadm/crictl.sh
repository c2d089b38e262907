#!/usr/bin/env bash
# Stands in for the two crictl commands that steps use. A container's id is the name of its static pod.
set -euo pipefail
case "$*" in
  "ps -q "*"--name ^"*"$")
    name=${*: -1}
    echo "${name:1:-1}"
    ;;
  "stop --timeout 30 "*)
    pid=$(<"/run/lab/$4.pod.pid")
    kill -KILL "$pid"
    while [[ -e /proc/$pid ]]; do sleep 0.1; done
    ;;
  *) exit 2 ;;
esac
