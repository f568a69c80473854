# `docker compose up`, then open the link that the web service prints. Settings go in .env: see docs/deploying.md.
name: greenbump

x-image: &image
  image: ${GREENBUMP_IMAGE:-greenbump:local}
  pull_policy: never
  security_opt: ["no-new-privileges"]

x-environment: &environment
  GREENBUMP_DATABASE_URL_FILE: /secrets/database-url
  GREENBUMP_REDIS_URL_FILE: /secrets/redis-url
  GREENBUMP_KEYS_FILE: /keys/keys
  GREENBUMP_URL: ${GREENBUMP_URL:-http://127.0.0.1:${GREENBUMP_PORT:-8000}}

x-service: &service
  restart: unless-stopped
  logging: { driver: local } # It rotates.

x-greenbump: &greenbump
  <<: [*image, *service]
  env_file: [{ path: .env, required: false }]
  networks: [default, backend]
  cap_drop: [ALL]

x-health: &health
  interval: 15s
  timeout: 30s
  start_period: 120s

services:
  secrets:
    <<: *image
    build:
      context: .
      args:
        BASE: ${GREENBUMP_BASE:-debian:bookworm-slim}
        PIP_INDEX_URL:
    command: make-secrets
    user: root
    network_mode: none
    volumes: ["secrets:/secrets"]

  web:
    <<: *greenbump
    environment:
      <<: *environment
      GREENBUMP_HOME: /data/web
    ports: ["${GREENBUMP_BIND:-127.0.0.1}:${GREENBUMP_PORT:-8000}:8000"]
    volumes: ["web:/data/web", "keys:/keys", "secrets:/secrets:ro"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python3, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]

  worker:
    <<: *greenbump
    command: with-engine greenbump worker --slow ${GREENBUMP_SLOTS:-2}
    user: root # Only until with-engine has joined the socket's group.
    cap_add: [SETUID, SETGID, KILL]
    environment:
      <<: *environment
      GREENBUMP_HOME: /data/worker
      GREENBUMP_SANDBOX: docker
      DOCKER_HOST: unix:///var/run/docker.sock
    volumes:
      - ${GREENBUMP_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - worker:/data/worker
      - web:/data/web # It holds the sample repository.
      - keys:/keys:ro
      - secrets:/secrets:ro
    depends_on:
      web: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, with-engine, greenbump, status, --here]

  scheduler:
    <<: *greenbump
    command: greenbump scheduler
    environment:
      <<: *environment
      GREENBUMP_HOME: /data/scheduler
    networks: [backend]
    volumes: ["keys:/keys:ro", "secrets:/secrets:ro"]
    depends_on:
      web: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, greenbump, status, --here]

  postgres:
    <<: *service
    image: ${GREENBUMP_POSTGRES_IMAGE:-postgres:17-bookworm}
    command: postgres -c max_connections=300
    environment:
      POSTGRES_USER: greenbump
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    networks: [backend]
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      # Over TCP, since the server that first makes the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=greenbump]

  redis:
    <<: *service
    image: ${GREENBUMP_REDIS_IMAGE:-redis:7.2-bookworm}
    command: redis-server /secrets/redis.conf --save "" # It holds nothing that must last.
    networks: [backend]
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'REDISCLI_AUTH=$$(cat /secrets/redis-password) redis-cli ping | grep -q PONG']

networks:
  backend: { internal: true }

volumes:
  keys:
  postgres:
  secrets:
  web:
  worker:
