# Two gateways behind nginx, which keep their suspended cells in one PostgreSQL.
name: codemode

x-gateway: &gateway
  build: ..
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    CODEMODE_TOKEN: ${CODEMODE_TOKEN:?set it to a long random text}
    STORE_URL: postgres://codemode:${POSTGRES_PASSWORD:?set it to random letters and digits}@database/codemode
  volumes: ["./config.json5:/etc/codemode/config.json5:ro"]
  depends_on:
    database: { condition: service_healthy }

services:
  gateway1: *gateway
  gateway2: *gateway

  nginx:
    image: nginx:1.28-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on: [gateway1, gateway2]

  database:
    image: postgres:18-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: codemode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      # While it sets itself up, it listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=codemode]
      interval: 2s
      retries: 30

volumes:
  database:
