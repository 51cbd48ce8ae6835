# Jingu with MongoDB. Settings come from `.env` beside this file, if there is one. See docs/setup.md.
name: jingu

include: [deploy/compose.cluster.yml]

x-confined: &confined
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  jingu:
    <<: *confined
    build:
      context: .
      target: server
      args: {EXTRAS: "${EXTRAS:-}"}
    env_file:
      - {path: .env, required: false}
    environment:
      # These outrank `.env`, which may also serve a command line outside the container.
      JINGU_HOME: /data
      JINGU_URL: ""
      JINGU_MONGODB_URL: mongodb://mongodb:27017/jingu
      JINGU_TOKEN: ${JINGU_TOKEN:-}
    ports: ["127.0.0.1:8640:8640"]
    volumes: ["home:/data"]
    networks: [default, store]
    # A model server on the Docker host is reached by this name.
    extra_hosts: ["host.docker.internal:host-gateway"]
    # Requests under way get 15 s to finish.
    stop_grace_period: 30s
    depends_on:
      mongodb: {condition: service_healthy}

  # It has no password, so it publishes no port, and only Jingu shares its network.
  mongodb:
    image: mongo:8.0
    # Without this, the image does not start on Linux 6.19 to 7.0.13.
    environment: {GLIBC_TUNABLES: glibc.pthread.rseq=1}
    restart: unless-stopped
    command: ["--wiredTigerCacheSizeGB", "0.25", "--quiet"]
    volumes: ["mongodb:/data/db"]
    networks: [store]
    healthcheck:
      test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/27017"]
      interval: 10s
      start_period: 60s

  lab:
    <<: *confined
    profiles: [lab]
    build: {context: ., target: lab}
    environment:
      JINGU_URL: http://jingu:8640
      JINGU_TOKEN: ${JINGU_TOKEN:-}
      # Left without a value, it stays unset, and JupyterLab makes a token and logs it.
      JUPYTER_TOKEN:
    ports: ["127.0.0.1:8888:8888"]
    volumes: ["lab:/data"]
    depends_on:
      jingu: {condition: service_healthy}

networks:
  store: {internal: true}

volumes:
  home:
  mongodb:
  lab:
