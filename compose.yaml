# A cluster on one machine: one process with every role, and one node of each store. See docs/deployment.md.
name: feedmesh

x-feedmesh: &feedmesh
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-stores: &stores
  FEEDMESH_CASSANDRA: cassandra:9042
  FEEDMESH_REDIS: redis://redis:6379
  FEEDMESH_NATS: nats://nats:4222

services:
  feedmesh:
    <<: *feedmesh
    command: [serve]
    environment:
      <<: *stores
      FEEDMESH_API_KEY: ${FEEDMESH_API_KEY:?set it to a key of your own}
      FEEDMESH_JWT_SECRET: ${FEEDMESH_JWT_SECRET:?set it to a secret of 32 characters or more}
      FEEDMESH_JWT_AUDIENCE: ${FEEDMESH_JWT_AUDIENCE:-}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:50051:50051"]
    depends_on:
      migrate: { condition: service_completed_successfully }
      redis: { condition: service_started }
      nats: { condition: service_started }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 60s
    stop_grace_period: 30s
    restart: unless-stopped

  migrate:
    <<: *feedmesh
    command: [migrate]
    environment: *stores
    depends_on:
      cassandra: { condition: service_healthy }

  cassandra:
    image: cassandra:5.0
    # With the default, periodic, a single node loses acknowledged writes when it is killed.
    # Paxos v2 halves the round trips of a conditional write.
    entrypoint:
      - sh
      - -ec
      - |
        sed -i '/^commitlog_sync/d; /^paxos_variant/d' /etc/cassandra/cassandra.yaml
        printf '\ncommitlog_sync: batch\npaxos_variant: v2\n' >> /etc/cassandra/cassandra.yaml
        exec docker-entrypoint.sh cassandra -f
    environment: { MAX_HEAP_SIZE: 1G, HEAP_NEWSIZE: 256M }
    volumes: ["cassandra:/var/lib/cassandra"]
    healthcheck:
      test: [CMD, bash, -c, "< /dev/tcp/127.0.0.1/9042"]
      interval: 5s
      start_period: 5m
    stop_grace_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7.2
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

  nats:
    image: nats:2.11
    command: [--jetstream, --store_dir, /data]
    volumes: ["nats:/data"]
    restart: unless-stopped

volumes:
  cassandra: {}
  nats: {}
