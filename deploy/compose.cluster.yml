# Two servers on a three-member MongoDB replica set, with one Chroma server. See "Several machines" in docs/operations.md.
#
#   docker compose --profile cluster up -d jingu-a jingu-b

x-server: &server
  profiles: [cluster]
  build:
    context: ..
    target: server
    args: {EXTRAS: "semantic${EXTRAS:+,$EXTRAS}"}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - {path: ../.env, required: false}
  environment:
    JINGU_HOME: /data
    JINGU_URL: ""
    JINGU_MONGODB_URL: mongodb://mongodb-1,mongodb-2,mongodb-3/jingu?replicaSet=jingu
    JINGU_CHROMA_URL: http://chroma:8000
    JINGU_TOKEN: ${JINGU_TOKEN:-}
    JINGU_VAULT_KEY: ${JINGU_VAULT_KEY:-}
  # Left unset, each server would make a token and a key of its own. Compose's own check for a required
  # variable would also stop those who do not use this profile.
  entrypoint:
    - sh
    - -c
    - ': "$${JINGU_TOKEN:?set it in .env}" "$${JINGU_VAULT_KEY:?set it in .env}"; exec jingu "$$@"'
    - jingu
  command: [serve, --host, 0.0.0.0, --port, "8640"]
  networks: [default, replicas]
  extra_hosts: ["host.docker.internal:host-gateway"]
  stop_grace_period: 30s
  depends_on:
    mongodb-setup: {condition: service_completed_successfully}
    # Until it answers, search is by keyword.
    chroma: {condition: service_started}

# The members have no password, so they publish no port, and only the servers share their network.
x-member: &member
  profiles: [cluster]
  image: mongo:8.0
  # Without this, the image does not start on Linux 6.19 to 7.0.13.
  environment: {GLIBC_TUNABLES: glibc.pthread.rseq=1}
  restart: unless-stopped
  command: [--replSet, jingu, --wiredTigerCacheSizeGB, "0.25", --quiet]
  networks: [replicas]
  healthcheck:
    test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/27017"]
    interval: 10s
    start_period: 60s

services:
  jingu-a:
    <<: *server
    hostname: jingu-a
    ports: ["127.0.0.1:8641:8640"]
    volumes: ["home-a:/data"]

  jingu-b:
    <<: *server
    hostname: jingu-b
    ports: ["127.0.0.1:8642:8640"]
    volumes: ["home-b:/data"]

  mongodb-1:
    <<: *member
    volumes: ["mongodb-1:/data/db"]

  mongodb-2:
    <<: *member
    volumes: ["mongodb-2:/data/db"]

  mongodb-3:
    <<: *member
    volumes: ["mongodb-3:/data/db"]

  # It has no password either. It holds only vectors, which the servers rebuild from MongoDB.
  chroma:
    profiles: [cluster]
    image: chromadb/chroma:1.5.9
    restart: unless-stopped
    volumes: ["chroma:/data"]
    networks: [replicas]

  # Forms the replica set the first time, and waits for a primary.
  mongodb-setup:
    profiles: [cluster]
    image: mongo:8.0
    networks: [replicas]
    entrypoint:
      - mongosh
      - --quiet
      - mongodb://mongodb-1/?directConnection=true
      - --eval
      - |
        if (!db.hello().setName) {
          rs.initiate({_id: "jingu", members: [1, 2, 3].map(n => ({_id: n, host: "mongodb-" + n + ":27017"}))});
        }
        while (!db.hello().primary) sleep(500);
    depends_on:
      mongodb-1: {condition: service_healthy}
      mongodb-2: {condition: service_healthy}
      mongodb-3: {condition: service_healthy}

networks:
  replicas: {internal: true}

volumes:
  chroma:
  home-a:
  home-b:
  mongodb-1:
  mongodb-2:
  mongodb-3:
