# Temporal on PostgreSQL, with its Web UI:   docker compose -f temporal-dev.yml up -d
# The same, and a Perdure worker:            docker compose -f temporal-dev.yml --profile worker up -d --build
# For development: Temporal has no authentication here, so every port is on loopback. See docs/stack.md.
name: perdure

x-password: &password ${POSTGRES_PASSWORD:-perdure}

x-setup-job: &setup-job
  image: temporalio/admin-tools:${TEMPORAL_VERSION:-1.30.1}
  entrypoint: [/bin/sh, -ec]
  restart: on-failure:10

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: *password
      POSTGRES_DB: perdure
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=perdure]
      interval: 2s
      retries: 60

  temporal-schema:
    <<: *setup-job
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u perdure --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:${TEMPORAL_VERSION:-1.30.1}
    restart: unless-stopped
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: perdure
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/perdure.yaml
    configs:
      - { source: temporal-tuning, target: /etc/temporal/perdure.yaml }
    ports: ["127.0.0.1:${TEMPORAL_PORT:-7233}:7233"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 90

  temporal-namespace:
    <<: *setup-job
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - temporal operator namespace describe -n default || temporal operator namespace create -n default --retention 24h

  ui:
    image: temporalio/ui:${TEMPORAL_UI_VERSION:-2.34.0}
    restart: unless-stopped
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233

  # The Web UI answers any Host, so a web page could reach it by pointing a name of its own at 127.0.0.1.
  ui-proxy:
    image: nginx:1.28-alpine
    restart: unless-stopped
    depends_on: [ui]
    configs:
      - { source: ui-proxy, target: /etc/nginx/conf.d/default.conf }
    ports: ["127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080"]

  worker:
    profiles: [worker]
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      PERDURE_STORE: postgres://perdure:${POSTGRES_PASSWORD:-perdure}@postgres:5432/perdure
      PERDURE_TASK_QUEUE: ${PERDURE_TASK_QUEUE:-compose}
      PERDURE_ENCRYPTION_KEY:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
    volumes: [home:/data, workspace:/workspace]

configs:
  ui-proxy:
    content: |
      server { listen 8080 default_server; return 403; }
      server {
        listen 8080;
        server_name localhost 127.0.0.1;
        if ($$http_origin !~ "^(http://(localhost|127\.0\.0\.1):${TEMPORAL_UI_PORT:-8233})?$$") { return 403; }
        location / { proxy_pass http://ui:8080; proxy_set_header Host $$http_host; proxy_read_timeout 120s; }
      }
  temporal-tuning:
    content: |
      system.enableActivityEagerExecution: [{ value: true }]
      history.transferProcessorMaxPollRPS: [{ value: 2000 }]

volumes:
  postgres:
  home:
  workspace:
