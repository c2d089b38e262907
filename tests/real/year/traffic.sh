#!/usr/bin/env bash
# Write and read secrets until the file `stop` appears, and print one line for each outcome.
# usage: traffic.sh FOLDER ENDPOINT APISERVER...
cd "$1" || exit 1
endpoint=$2
shift 2
secrets=api/v1/namespaces/default/secrets

ask() { # SERVER PATH [CURL OPTION]...
  curl -s -m 20 --cacert ca.crt --cert client.pem -o /dev/null -w '%{http_code}' "https://$1/$2" "${@:3}"
}

# The list is tried twice, since one server may come back and the next stop between two requests.
read_back() { # NAME SERVER...
  local server status
  for server in "${@:2}" "${@:2}"; do
    status=$(ask "$server" "$secrets/$1")
    [[ $status != 200 ]] || return 0
    [[ $status != 404 ]] || echo "lost $1"
  done
  echo "unanswered $(date +%T) $status"
}

count=0 last=
until [[ -e stop ]]; do
  name=write-$((++count))
  secret="{\"metadata\": {\"name\": \"$name\"}, \"stringData\": {\"value\": \"$name\"}}"
  if [[ $(ask "$endpoint" "$secrets" -H 'Content-Type: application/json' -d "$secret") == 201 ]]; then
    echo "acknowledged $name"
    last=$name
  else
    echo "failed $name"
  fi
  [[ -z $last ]] || read_back "$last" "$endpoint" "$@"
  sleep 0.5
done
