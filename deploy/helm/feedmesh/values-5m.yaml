# 5M daily users, from: feedmesh plan --daily-users 5M --ranked 10%
# max is twice its replicas. min is its replicas with --peak-factor 1, which is the day's average.
settings:
  FEEDMESH_REPLICATION: 3

defaults:
  # Half a core for each pod, as the plan assumes.
  replicas: { min: 2, max: 4, cpuPercent: 50 }
  resources:
    requests: { cpu: 1 }

roles:
  timeline:
    replicas: { min: 5, max: 30 }
  gateway:
    replicas: { min: 3, max: 16 }
  ranking:
    replicas: { min: 4, max: 22 }
