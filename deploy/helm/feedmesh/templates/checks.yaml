{{- /* What values.schema.json cannot say, or not clearly. */ -}}
{{- $values := .Values -}}
{{- if and $values.embedded.enabled $values.trial.enabled -}}
{{- fail "embedded.enabled and trial.enabled exclude each other: the embedded pod uses no stores" -}}
{{- end -}}

{{- $hasOwnStores := or $values.embedded.enabled $values.trial.enabled -}}
{{- range list "FEEDMESH_CASSANDRA" "FEEDMESH_REDIS" "FEEDMESH_NATS" -}}
{{- $isSet := or (get $values.settings .) (get $values.secrets .) -}}
{{- if and $isSet $hasOwnStores -}}
{{- fail (printf "%s cannot be set with embedded.enabled or trial.enabled" .) -}}
{{- else if not (or $isSet $hasOwnStores) -}}
{{- fail (printf "a cluster needs %s in settings or secrets; or set trial.enabled or embedded.enabled" .) -}}
{{- end -}}
{{- end -}}

{{- if not (or $values.embedded.enabled $values.secrets.FEEDMESH_API_KEY) -}}
{{- fail "a cluster needs secrets.FEEDMESH_API_KEY" -}}
{{- end -}}
{{- if ne (empty $values.files.FEEDMESH_TLS_CERT) (empty $values.files.FEEDMESH_TLS_KEY) -}}
{{- fail "files.FEEDMESH_TLS_CERT and files.FEEDMESH_TLS_KEY go together" -}}
{{- end -}}

{{- range $role, $own := include "feedmesh.roles" . | fromYaml -}}
{{- if gt (int $own.replicas.min) (int $own.replicas.max) -}}
{{- fail (printf "roles.%s.replicas.min is above its max" $role) -}}
{{- else if and $values.embedded.enabled (gt (int $own.replicas.max) 1) -}}
{{- fail "the embedded deployment is one pod: replicas.max must be 1" -}}
{{- end -}}
{{- $configured := mergeOverwrite (deepCopy $values.settings) ($own.settings | default dict) (include "feedmesh.needed" (list $ $role $values.secrets) | fromYaml) -}}
{{- if and (eq $role "gateway") $configured.FEEDMESH_JWKS_URL (not $configured.FEEDMESH_JWT_AUDIENCE) -}}
{{- fail "FEEDMESH_JWKS_URL requires FEEDMESH_JWT_AUDIENCE: set it to the aud of the tokens issued for Feedmesh" -}}
{{- end -}}
{{- end -}}

{{- if and $values.ingress.enabled (not $values.ingress.host) -}}
{{- fail "ingress.enabled needs ingress.host" -}}
{{- end -}}
{{- if $values.networkPolicy.enabled -}}
{{- if and $values.ingress.enabled (not $values.networkPolicy.ingressFrom) -}}
{{- fail "ingress.enabled needs networkPolicy.ingressFrom, or the controller cannot reach the gateway" -}}
{{- end -}}
{{- if and $values.serviceMonitor.enabled (not $values.networkPolicy.metricsFrom) -}}
{{- fail "serviceMonitor.enabled needs networkPolicy.metricsFrom, or Prometheus cannot reach the pods" -}}
{{- end -}}
{{- end -}}
