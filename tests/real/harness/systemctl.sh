#!/usr/bin/env bash
# Stands in for systemctl on a test host: hands the arguments to the supervisor and waits for its answer.
set -euo pipefail
call=$(mktemp /run/lab/call-XXXXXX)
printf '%s\n' "$@" >"$call"
mv "$call" "$call.request"
until [[ -e $call.reply ]]; do sleep 0.05; done
{
  read -r status
  cat
} <"$call.reply"
rm "$call.reply"
exit "$status"
