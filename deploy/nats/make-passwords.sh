#!/bin/sh
# Writes random passwords for compose.yml to .env beside it, unless that file exists.
set -eu
file="$(dirname "$0")/.env"
umask 077
if [ ! -e "$file" ]; then
  echo "COMPOSE_PROJECT_NAME=sentinel-cluster" >"$file"
  for user in ROUTE WORKER DEVICE READER; do
    # NATS would read a password that begins with a digit as a number.
    echo "NATS_${user}_PASSWORD=pw$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
  done >>"$file"
fi
echo "The passwords are in $file."
