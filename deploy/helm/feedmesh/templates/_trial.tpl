{{/* What the trial's pods differ in. Each ends within its container, which trial.yaml completes. */}}

{{- define "feedmesh.trial.cassandra" -}}
volumes:
  - {name: config, emptyDir: {}}
  - {name: logs, emptyDir: {}}
  - {name: tmp, emptyDir: {}}
initContainers:
  # The image edits its configuration as it starts, so it gets a copy that it can write to.
  # With the default, periodic, a single node loses acknowledged writes when it is killed.
  # Paxos v2 halves the round trips of a conditional write.
  - name: configure
    image: {{ quote .image }}
    command:
      - sh
      - -ec
      - |
        cp -R /etc/cassandra/. /config
        sed -i '/^commitlog_sync/d; /^paxos_variant/d' /config/cassandra.yaml
        printf '\ncommitlog_sync: batch\npaxos_variant: v2\n' >> /config/cassandra.yaml
    volumeMounts: [{name: config, mountPath: /config}]
    {{- include "feedmesh.containerSecurity" . | nindent 4 }}
containers:
  - name: cassandra
    env:
      - {name: MAX_HEAP_SIZE, value: 1G}
      - {name: HEAP_NEWSIZE, value: 256M}
      # By default the image detects only an IPv4 address, and Cassandra disables IPv6 in the JVM.
      - {name: CASSANDRA_LISTEN_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
      - {name: JVM_EXTRA_OPTS, value: -Djava.net.preferIPv4Stack=false}
    resources:
      requests: {cpu: 500m, memory: 2Gi}
      limits: {memory: 3Gi}
    volumeMounts:
      - {name: data, mountPath: /var/lib/cassandra}
      - {name: config, mountPath: /etc/cassandra}
      - {name: logs, mountPath: /var/log/cassandra}
      - {name: tmp, mountPath: /tmp}
{{- end -}}

{{- define "feedmesh.trial.redis" -}}
containers:
  - name: redis
    args: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    resources:
      requests: {cpu: 100m, memory: 384Mi}
      limits: {memory: 512Mi}
{{- end -}}

{{- define "feedmesh.trial.nats" -}}
containers:
  - name: nats
    args: [--jetstream, --store_dir, /data]
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 512Mi}
    volumeMounts: [{name: data, mountPath: /data}]
{{- end -}}
