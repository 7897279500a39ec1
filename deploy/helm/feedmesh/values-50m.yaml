# 50M daily users, from: feedmesh plan --daily-users 50M --ranked 10%
# max is twice its replicas. min is its replicas with --peak-factor 1, which is the day's average.
settings:
  FEEDMESH_REPLICATION: 3
  FEEDMESH_REDIS_MODE: cluster

defaults:
  # Half a core for each pod, as the plan assumes.
  replicas: { min: 2, max: 4, cpuPercent: 50 }
  resources:
    requests: { cpu: 1 }

roles:
  timeline:
    replicas: { min: 47, max: 282 }
  gateway:
    replicas: { min: 27, max: 158 }
  ranking:
    replicas: { min: 36, max: 214 }
  fanout:
    replicas: { min: 2, max: 8 }
  interaction:
    replicas: { min: 2, max: 8 }
