#!/bin/sh
# The container's entry point: it sets two users' passwords, keeps all others, and starts the broker.
set -eu
umask 077
touch /mosquitto/data/passwords
mosquitto_passwd -b /mosquitto/data/passwords sentinel "$SENTINEL_PASSWORD"
mosquitto_passwd -b /mosquitto/data/passwords simulator "$SIMULATOR_PASSWORD"
exec mosquitto -c /mosquitto/config/mosquitto.conf
