#!/bin/sh
# Stands in for ssh, and runs nothing. It answers a survey from $HOSTS/NAME, and the API from $HOSTS/api.
for word; do host=${last-} last=$word; done
echo "$*" >>"$HOSTS/calls"
[ -e "$HOSTS/$host" ] || { echo "ssh: connect to host $host port 22: No route to host" >&2 && exit 255; }
grep --line-buffered -o -e '^part sums' -e 'https://[0-9.]*:6443/api[^?'\'';]*' -e '^printf .\\n[0-9a-f]* %d' |
  while read -r line; do
    case $line in
      part*) cat "$HOSTS/$host" ;;
      https*) if cat "$HOSTS/api/${line#*:6443/}.json" 2>/dev/null; then printf '\n200'; else printf '\n404'; fi ;;
      *) mark=${line#*\\n} && printf '\n%s 0\n' "${mark% *}" ;;
    esac
  done
