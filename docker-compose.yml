# berthd, with its embedded Temporal server, on PostgreSQL. See docs/operations.md.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose up --build --wait && docker compose logs berthd
name: berth

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: berth
      POSTGRES_DB: berth
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password and put it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the volume answers on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=berth]
      interval: 5s
      timeout: 5s
      retries: 12

  berthd:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      postgres:
        condition: service_healthy
    ports:
      - ${BERTH_PUBLISH:-127.0.0.1:7070}:7070
    environment:
      BERTH_DATABASE_URL: postgres://berth@postgres/berth?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password and put it in .env}
      BERTH_PUBLIC_URL: ${BERTH_PUBLIC_URL:-http://127.0.0.1:7070}
      BERTH_ADMIN_TOKEN: ${BERTH_ADMIN_TOKEN:-}
      BERTH_RETENTION: ${BERTH_RETENTION:-}
      # The folder is named, or berthd would take it for one that other processes lack once Temporal is outside it too.
      BERTH_ARTIFACT_URL: ${BERTH_ARTIFACT_URL:-/var/lib/berth/artifacts}
      BERTH_ARTIFACT_LIMIT: ${BERTH_ARTIFACT_LIMIT:-}
    volumes:
      # It holds runs' outputs, and the encryption key, without which the database is of no use.
      - berthd:/var/lib/berth
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:7070/healthz"]
      interval: 10s
      timeout: 8s
      start_period: 2m

volumes:
  postgres:
  berthd:
