# docs/deployment.md explains these values, and docs/settings.md the FEEDMESH_ names.

image:
  # Build it from the Dockerfile, and push it to a registry of your own.
  repository: feedmesh
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Settings of every pod. A cluster needs FEEDMESH_CASSANDRA, FEEDMESH_REDIS and FEEDMESH_NATS, here or in `secrets`.
settings:
  # Every IPv6 and IPv4 address of the pod. On a kernel without IPv6, the server listens on 0.0.0.0 instead.
  FEEDMESH_HOST: "::"
  # Long enough for Services and an ingress controller to drop a pod that is stopping.
  FEEDMESH_SHUTDOWN_DELAY_MS: 10000
  # Callers reconnect this often, which is how a new pod gets its share.
  FEEDMESH_MAX_CONNECTION_AGE_MS: 60000

# Settings that come from Secrets of your own. Set one to null to leave it out.
secrets:
  FEEDMESH_API_KEY: { secret: feedmesh, key: api-key }
  FEEDMESH_JWT_SECRET: { secret: feedmesh, key: jwt-secret }

# Settings that name a file, as {secret: NAME, key: KEY} or {configMap: NAME, key: KEY}.
files: {}

# A Service balances connections, not calls. So a pod opens this many to each role that it calls, and uses them in turn.
connectionsPerPeer: 8

# Stops a role's pods before it starts new ones. `helm upgrade` does so by itself when the storage format changes.
# Set it for that upgrade if the chart is rendered without access to the cluster, as by `helm template` or Argo CD.
recreatePods: false

# What a role has unless `roles` says otherwise.
defaults:
  # With max above min, an autoscaler keeps CPU near cpuPercent of the request: here, half a core.
  replicas: { min: 1, max: 1, cpuPercent: 200 }
  resources:
    requests: { cpu: 250m, memory: 1Gi }
    limits: { memory: 2Gi }
  settings: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

roles:
  publish: {}
  graph: {}
  interaction: {}
  timeline: {}
  ranking: { enabled: true }
  notification: { enabled: true }
  fanout: {}
  admin: {}
  gateway: {}

# One pod with every role and a SQLite file, in place of a cluster. It takes the values of the gateway role.
embedded:
  enabled: false
  storage: 20Gi

# One node each of Cassandra, Redis and NATS, without passwords or copies. Not for data that matters.
trial:
  enabled: false
  cassandra: { image: "cassandra:5.0", storage: 10Gi }
  redis: { image: "redis:7.2" }
  # Feedmesh reserves over 1 GiB for its streams, and NATS uses only three quarters of a disk.
  nats: { image: "nats:2.11", storage: 4Gi }

# Of the embedded and trial volumes. Empty: the cluster's default.
storageClass: ""

# Passes /v1/ to the gateway, and nothing else.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# The first three lists hold NetworkPolicy peers. An empty one admits nobody.
networkPolicy:
  enabled: true
  # Your backends, to the gRPC and HTTP ports.
  apiFrom:
    - podSelector:
        matchLabels: { feedmesh-client: "true" }
  # Your ingress controller, to the gateway's HTTP port.
  ingressFrom: []
  # Your Prometheus, to the metrics port.
  metricsFrom: []
  # NetworkPolicy egress rules. With any, pods reach only these, DNS and each other.
  egress: []
