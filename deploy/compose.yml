# A broker, the daemon, a simulated fleet, Prometheus and Grafana. See docs/deployment.md.

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  restart: unless-stopped
  logging:
    driver: local

x-built: &built
  context: ..
  dockerfile: deploy/Dockerfile

services:
  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2.0.20
    user: "1883:1883"
    entrypoint: [sh, /mosquitto/config/start.sh]
    environment:
      SENTINEL_PASSWORD: ${SENTINEL_PASSWORD:?run deploy/make-passwords.sh}
      SIMULATOR_PASSWORD: ${SIMULATOR_PASSWORD:?run deploy/make-passwords.sh}
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - mosquitto:/mosquitto/data
    networks: [devices]

  sentinel:
    <<: *confined
    build: *built
    environment:
      SENTINEL_CONFIG: /etc/sentinel/sentinel.toml
      SENTINEL_BROKER: mqtt://mosquitto:1883
      SENTINEL_PASSWORD: ${SENTINEL_PASSWORD:?run deploy/make-passwords.sh}
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - ./sentinel.toml:/etc/sentinel/sentinel.toml:ro
      - sentinel:/var/lib/sentinel
    networks: [devices, monitoring]
    depends_on: [mosquitto]
    # Time for the last snapshot. A kill loses nothing, but makes the next start slower.
    stop_grace_period: 1m

  simulator:
    <<: *confined
    build: *built
    entrypoint: [sentinel-sim]
    # The faults begin after six minutes, by when the daemon has compiled and learned the fleet.
    command:
      - run
      - mixed
      - --endless
      - --sources=50
      - --cadence=1
      - --rounds=1200
      - --onset=0.3
      - --prefix=sensors/simulated
      - --broker=mqtt://mosquitto:1883
    environment:
      SENTINEL_SIM_USERNAME: simulator
      SENTINEL_SIM_PASSWORD: ${SIMULATOR_PASSWORD:?run deploy/make-passwords.sh}
    healthcheck:
      disable: true
    init: true
    networks: [devices]
    depends_on: [sentinel]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    networks: [monitoring]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-passwords.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sentinel.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    networks: [monitoring]

networks:
  devices:
  monitoring:

volumes:
  mosquitto:
  sentinel:
  prometheus:
  grafana:
