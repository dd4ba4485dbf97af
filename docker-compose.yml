name: kernelrank

services:
  api:
    build: .
    init: true
    # Longer than the 20 s that requests get to finish. By default, Docker kills after 10 s.
    stop_grace_period: 30s
    restart: unless-stopped
    environment:
      KERNELRANK_DATABASE_URL: postgresql://kernelrank@postgres/kernelrank
      # Apart from the URL, so that the password may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:-kernelrank}
      KERNELRANK_PUBLIC_URL: ${KERNELRANK_PUBLIC_URL:-http://127.0.0.1:8000}
      # These have the value that Compose itself was given, if any.
      KERNELRANK_REPLICA_URLS:
      KERNELRANK_POOL_SIZE:
      KERNELRANK_RERUN_TOLERANCE:
      KERNELRANK_MAINLINE:
      KERNELRANK_CORS_ORIGINS:
      KERNELRANK_TRUSTED_PROXIES:
      KERNELRANK_RESPONSE_CACHE:
      KERNELRANK_PRIVATE:
      KERNELRANK_NEW_ACCOUNT_ROLES:
      KERNELRANK_GITHUB_CLIENT_ID:
      KERNELRANK_GITHUB_CLIENT_SECRET:
      KERNELRANK_GITHUB_URL:
      KERNELRANK_OIDC_ISSUER:
      KERNELRANK_OIDC_CLIENT_ID:
      KERNELRANK_OIDC_CLIENT_SECRET:
      KERNELRANK_OIDC_NAME:
      KERNELRANK_SIGN_IN_TIMEOUT:
      KERNELRANK_RATE_LIMIT:
      KERNELRANK_MAX_CONCURRENT_REQUESTS:
      KERNELRANK_MAX_SUBSCRIPTIONS:
      KERNELRANK_MAX_SUBSCRIPTIONS_PER_CLIENT:
      KERNELRANK_MAX_BODY_BYTES:
      KERNELRANK_REQUEST_TIMEOUT:
      KERNELRANK_STATEMENT_TIMEOUT:
      KERNELRANK_MAX_TOKENS:
      KERNELRANK_MAX_DEPTH:
      KERNELRANK_MAX_ALIASES:
      KERNELRANK_MAX_COST:
      KERNELRANK_MAX_SERVER_TIME:
      KERNELRANK_MAX_DATABASE_TIME:
      KERNELRANK_MAX_RESPONSE_BYTES:
      KERNELRANK_MAX_READING_MEMORY:
      KERNELRANK_MAX_READING_TIME:
      KERNELRANK_READING_PROCESSES:
      KERNELRANK_LOG_LEVEL:
      KERNELRANK_SHUTDOWN_TIMEOUT:
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  # No port is published: only the API reaches the database.
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: >-
      postgres -c shared_buffers=256MB -c work_mem=16MB -c max_wal_size=2GB -c random_page_cost=1.1
    shm_size: 256mb
    environment:
      POSTGRES_USER: kernelrank
      POSTGRES_DB: kernelrank
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-kernelrank}
    volumes:
      - catalog:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, for the image's first start runs a temporary server that listens only on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kernelrank]
      interval: 2s
      timeout: 3s
      retries: 30

volumes:
  catalog:
