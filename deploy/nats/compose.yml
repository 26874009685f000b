# Three NATS servers, three workers and Prometheus, to try failover on one machine. See docs/cluster.md.

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  restart: unless-stopped
  logging: {driver: local}

x-nats: &nats
  <<: *confined
  image: nats:2.11-alpine
  command: [nats-server, --config, /etc/nats/nats.conf]
  networks:
    # This name resolves to every server that is running.
    default: {aliases: [nats]}

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_MQTT_LISTEN: 0.0.0.0:1883
  NATS_ROUTE_LISTEN: 0.0.0.0:6222
  NATS_STORE: /data
  NATS_STORE_LIMIT: 20GB
  NATS_ROUTE_1: nats://route:${NATS_ROUTE_PASSWORD}@nats1:6222
  NATS_ROUTE_2: nats://route:${NATS_ROUTE_PASSWORD}@nats2:6222
  NATS_ROUTE_3: nats://route:${NATS_ROUTE_PASSWORD}@nats3:6222
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?run deploy/nats/make-passwords.sh}
  NATS_WORKER_PASSWORD: ${NATS_WORKER_PASSWORD:?run deploy/nats/make-passwords.sh}
  NATS_DEVICE_PASSWORD: ${NATS_DEVICE_PASSWORD:?run deploy/nats/make-passwords.sh}
  NATS_READER_PASSWORD: ${NATS_READER_PASSWORD:?run deploy/nats/make-passwords.sh}

services:
  nats1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats1}
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats1:/data"]

  nats2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats2}
    ports: ["127.0.0.1:1884:1883"]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats2:/data"]

  nats3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats3}
    ports: ["127.0.0.1:1885:1883"]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats3:/data"]

  worker:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
      args: {EXTRAS: "[cluster]"}
    command: [worker]
    deploy: {replicas: 3}
    environment:
      SENTINEL_CONFIG: /etc/sentinel/sentinel.toml
      SENTINEL_NATS: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
      SENTINEL_BROKER: mqtt://nats:1883
      SENTINEL_CLUSTER_PASSWORD: ${NATS_WORKER_PASSWORD}
      SENTINEL_PASSWORD: ${NATS_WORKER_PASSWORD}
    # Each replica gets the image's own volume, for its token, history and compiled code.
    volumes: ["./sentinel.toml:/etc/sentinel/sentinel.toml:ro"]
    depends_on: [nats1, nats2, nats3]
    # Time to hand the streams over. A kill loses nothing, but the others then wait for the leases to lapse.
    stop_grace_period: 30s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/nats/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/nats/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/nats/alerts.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/prometheus/alerts.yml:ro
      - prometheus:/prometheus

volumes:
  nats1:
  nats2:
  nats3:
  prometheus:
