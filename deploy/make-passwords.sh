#!/bin/sh
# Writes random passwords for compose.yml to .env beside it, readable by you alone.
set -eu
file="$(dirname "$0")/.env"
umask 077
touch "$file"
chmod 600 "$file"
# Otherwise the containers and volumes would be named after this folder.
grep -q "^COMPOSE_PROJECT_NAME=" "$file" || printf '\nCOMPOSE_PROJECT_NAME=sentinel\n' >>"$file"
for name in SENTINEL_PASSWORD SIMULATOR_PASSWORD GRAFANA_PASSWORD; do
  # Grafana keeps the password of its first start, so one that exists is never replaced.
  if ! grep -q "^$name=." "$file"; then
    printf '\n%s=%s\n' "$name" "$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')" >>"$file"
  fi
done
echo "The passwords are in $file. Grafana's user is admin."
