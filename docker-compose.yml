# Put DJANGO_SECRET_KEY and POSTGRES_PASSWORD in .env, then: docker compose up --detach --build
# docs/operating.md has the rest.
name: fleetdash

x-fleetdash: &fleetdash
  build:
    context: .
    args:
      EXTRAS: "[${FLEETDASH_EXTRAS:-bedrock,vertex}]"
  init: true
  env_file:
    - path: .env
      required: false
  environment:
    DJANGO_SECRET_KEY: ${DJANGO_SECRET_KEY:?put 50 or more random characters in .env, from `openssl rand -hex 32`}
    DATABASE_URL: ${DATABASE_URL:-postgres://fleetdash@postgres/fleetdash}
    # Apart from the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a password in .env, from `openssl rand -hex 32`}
    REDIS_URL: ${REDIS_URL:-redis://redis:6379/0}
    FLEETDASH_HOME: /data
    FLEETDASH_URL: ${FLEETDASH_URL:-http://127.0.0.1:${FLEETDASH_PORT:-8000}}
    FLEETDASH_HOSTS: web,${FLEETDASH_HOSTS:-} # as other containers call it
    FLEETDASH_LOG_FORMAT: ${FLEETDASH_LOG_FORMAT:-json}
    FLEETDASH_LOG_LEVEL: ${FLEETDASH_LOG_LEVEL:-info}
  volumes:
    - data:/data

x-part: &part
  <<: *fleetdash
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-checks: &checks
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: fleetdash
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image first sets the database up, a passing server answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, fleetdash]
      interval: 5s
      retries: 24

  redis:
    image: redis:7
    restart: unless-stopped
    # It only tells workers to look at the database, so it has nothing to keep.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s
      retries: 12

  migrate:
    <<: *fleetdash
    command: [fleetdash, migrate]
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *part
    command: [fleetdash, web, --host, 0.0.0.0, --port, "8000"]
    stop_grace_period: 30s # it gives the requests under way 20 s
    ports:
      - 127.0.0.1:${FLEETDASH_PORT:-8000}:8000
    healthcheck:
      <<: *checks
      test: [CMD, fleetdash, health, web, --port, "8000"]

  worker:
    <<: *part
    command: [fleetdash, worker]
    stop_grace_period: 40s # it gives runs up to 22 s to finish their step, and then hands them back
    healthcheck:
      <<: *checks
      test: [CMD, fleetdash, health, worker]

  scheduler:
    <<: *part
    command: [fleetdash, scheduler]
    healthcheck:
      <<: *checks
      test: [CMD, fleetdash, health, scheduler]

volumes:
  data:
  postgres:
