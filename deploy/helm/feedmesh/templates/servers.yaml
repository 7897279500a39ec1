{{- $ports := include "feedmesh.ports" . | fromYaml }}
{{- $isEmbedded := .Values.embedded.enabled }}
{{- $hasTls := not (empty .Values.files.FEEDMESH_TLS_CERT) }}
{{- $scheme := ternary "HTTPS" "HTTP" $hasTls }}
{{- $formatKey := "feedmesh/storage-format" }}
{{- $format := dict $formatKey (index .Chart.Annotations $formatKey) }}
{{- range $role, $own := include "feedmesh.roles" . | fromYaml }}
{{- $id := list $ $role }}
{{- $settings := mergeOverwrite (include "feedmesh.settings" $ | fromYaml) $own.settings (include "feedmesh.addresses" $id | fromYaml) }}
{{- $args := ternary (list "serve") (list "serve" "--roles" $role) $isEmbedded }}
---
apiVersion: apps/v1
{{- /* A StatefulSet never has two pods on the one file. */}}
kind: {{ ternary "StatefulSet" "Deployment" $isEmbedded }}
metadata:
  {{- include "feedmesh.metadata" $id | nindent 2 }}
spec:
  {{- if eq (int $own.replicas.min) (int $own.replicas.max) }}
  replicas: {{ $own.replicas.min }}
  {{- end }}
  {{- if $isEmbedded }}
  serviceName: {{ include "feedmesh.name" $ }}-{{ $role }}
  {{- include "feedmesh.dataClaim" (list $ $.Values.embedded.storage) | nindent 2 }}
  {{- else }}
  {{- /* New pods exit until the migration has run. If the storage format changes, it waits for the old pods to stop. */}}
  {{- $installed := lookup "apps/v1" "Deployment" $.Release.Namespace (printf "%s-%s" (include "feedmesh.name" $) $role) }}
  {{- $installedFormat := dig "spec" "template" "metadata" "annotations" $formatKey "1" $installed }}
  strategy:
    {{- if or $.Values.recreatePods (and $installed (ne $installedFormat (get $format $formatKey))) }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 10%}
    {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "feedmesh.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "feedmesh.selector" $id | nindent 8 }}
      annotations: {{ merge (dict) $format ($own.podAnnotations | default dict) | toJson }}
    spec:
      {{- /* The delay, the calls in progress, and 20 s for the last jobs and counts. */}}
      terminationGracePeriodSeconds: {{ div (add $settings.FEEDMESH_SHUTDOWN_DELAY_MS ($settings.FEEDMESH_DEADLINE_MS | default 10000) 20000) 1000 }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "feedmesh.selector" $id | nindent 14 }}
        {{- end }}
      {{- include "feedmesh.pod" (dict "root" $ "component" $role "values" $own "settings" $settings "args" $args) | nindent 6 }}
          ports:
            {{- range $name, $port := $ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          # Not gRPC health, which says NOT_SERVING while a pod waits for Cassandra. A restart would not help that.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- if $hasTls }}
            # Kubernetes' gRPC probes do not speak TLS.
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            {{- else }}
            grpc: {port: {{ $ports.grpc }}}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
---
apiVersion: v1
kind: Service
metadata:
  {{- include "feedmesh.metadata" $id | nindent 2 }}
spec:
  selector:
    {{- include "feedmesh.selector" $id | nindent 4 }}
  ports:
    {{- range $name, $port := $ports }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
{{- end }}
