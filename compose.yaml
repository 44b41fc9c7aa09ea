# MOSAICS_PASSWORD=… docker compose up --build
x-mosaics: &mosaics
  build: .
  restart: unless-stopped
  depends_on:
    redis:
      condition: service_healthy

services:
  dashboard:
    <<: *mosaics
    ports: ["127.0.0.1:8050:8050"] # for a reverse proxy that adds TLS
    volumes: ["data:/data"]
    environment:
      MOSAICS_BROKER: redis://redis:6379/0
      MOSAICS_PASSWORD:
      MOSAICS_VIEWER_PASSWORD:
      MOSAICS_PUBLIC:
      MOSAICS_HOSTS:
      MOSAICS_PREFIX:
      MOSAICS_PROXIES:
      MOSAICS_MAX_SECONDS:

  worker:
    <<: *mosaics
    command: ["mosaics", "worker"]
    volumes: ["data:/data:ro"]
    environment:
      MOSAICS_BROKER: redis://redis:6379/0
    healthcheck:
      disable: true
    deploy:
      replicas: 2

  redis: # holds results as well as the queue, so no port of it is published
    image: redis:7.4.2-bookworm
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--maxmemory", "2gb", "--maxmemory-policy", "volatile-lru"]
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s

volumes:
  data:
