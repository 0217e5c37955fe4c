#!/bin/sh
# Sets up a broker for station files. See docs/stations.md. It may be run again.
# Each user's password is in USER.secret in the current folder, and is made if it is not there.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

usage() {
  echo "usage: setup.sh national | province NATIONAL_HOST:PORT | station NUMBER" >&2
  exit 2
}

# user NAME WRITE READ: no user may create or delete anything.
user() {
  [ -s "$1.secret" ] || (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' ' >"$1.secret")
  rabbitmqctl -q list_users --no-table-headers | cut -f1 | grep -qxF "$1" ||
    rabbitmqctl -q add_user "$1" "$(cat "$1.secret")"
  rabbitmqctl -q set_permissions "$1" '^$' "$2" "$3"
}

case "${1:-} $#" in
"national 1")
  rabbitmqctl -q import_definitions "$here/national.json"
  user province '^X\.PROVINCES$' '^$'
  user national-archive '^$' '^(AGME_FROM_BEGY|UNROUTED)$'
  ;;
"province 2")
  password=$(cat province.secret) # from the national broker
  rabbitmq-plugins -q enable rabbitmq_shovel
  rabbitmqctl -q import_definitions "$here/province.json"
  user archive '^$' '^AGME$'
  rabbitmqctl -q set_parameter shovel national "$(sed "s/PASSWORD@national:5672/$password@$2/" "$here/shovel.json")"
  ;;
"station 2") user "$2" '^X\.OBS$' '^$' ;;
*) usage ;;
esac
