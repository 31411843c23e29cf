# Three daemons on one PostgreSQL and your bucket. See docs/cluster.md.
name: hasrun-cluster

x-hasrund: &hasrund
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  # All read the config and the key that the service `init` wrote.
  command:
    [--config, /etc/hasrun/hasrund.toml, --listen, "0.0.0.0:7433",
     --listen, "unix:/var/lib/hasrun/socket", --metrics, "0.0.0.0:9433"]
  environment:
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-}
    AWS_REGION: ${AWS_REGION:?give the region of the bucket}
  depends_on:
    postgres: {condition: service_healthy}
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true
  stop_grace_period: 30s

services:
  init:
    <<: *hasrund
    profiles: [init]
    restart: "no"
    entrypoint:
      [hasrund, init, --dir, /var/lib/hasrun, --listen, "0.0.0.0:7433",
       --postgres, "postgresql://hasrun@postgres/hasrun"]
    command: []
    volumes: ["config:/var/lib/hasrun"]

  hasrund1:
    <<: *hasrund
    ports: ["7431:7433"]
    volumes: ["config:/etc/hasrun:ro", "local1:/var/lib/hasrun"]

  hasrund2:
    <<: *hasrund
    ports: ["7432:7433"]
    volumes: ["config:/etc/hasrun:ro", "local2:/var/lib/hasrun"]

  hasrund3:
    <<: *hasrund
    ports: ["7433:7433"]
    volumes: ["config:/etc/hasrun:ro", "local3:/var/lib/hasrun"]

  # Its port isn't published.
  postgres:
    image: postgres:15-bookworm
    command: [-c, shared_buffers=1GB, -c, max_wal_size=8GB]
    environment:
      POSTGRES_USER: hasrun
      POSTGRES_PASSWORD: *password
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    shm_size: 256m
    volumes: ["database:/var/lib/postgresql/data"]

volumes:
  config:
  database:
  local1:
  local2:
  local3:
