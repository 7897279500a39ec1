{{/* The roles that get pods, each with the defaults filled in. */}}
{{- define "feedmesh.roles" -}}
{{- $roles := dict -}}
{{- range $role, $own := .Values.roles -}}
{{- if ternary (eq $role "gateway") (dig "enabled" true $own) $.Values.embedded.enabled -}}
{{- $_ := set $roles $role (mergeOverwrite (deepCopy $.Values.defaults) $own) -}}
{{- end -}}
{{- end -}}
{{- toYaml $roles -}}
{{- end -}}

{{/* The plain settings that the servers and the migration share. */}}
{{- define "feedmesh.settings" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- if .Values.trial.enabled -}}
{{- $_ := set $settings "FEEDMESH_CASSANDRA" (printf "%s:9042" (include "feedmesh.host" (list . "cassandra"))) -}}
{{- $_ = set $settings "FEEDMESH_REDIS" (printf "redis://%s:6379" (include "feedmesh.host" (list . "redis"))) -}}
{{- $_ = set $settings "FEEDMESH_NATS" (printf "nats://%s:4222" (include "feedmesh.host" (list . "nats"))) -}}
{{- $_ = set $settings "FEEDMESH_REDIS_MODE" "single" -}}
{{- $_ = set $settings "FEEDMESH_REPLICATION" 1 -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end -}}

{{/* Where a role listens, and where the others are. Takes (list $ role). */}}
{{- define "feedmesh.addresses" -}}
{{- $root := first . -}}
{{- $ports := include "feedmesh.ports" . | fromYaml -}}
{{- range $name, $port := $ports }}
FEEDMESH_{{ upper $name }}_PORT: {{ $port }}
{{- end }}
{{- if $root.Values.embedded.enabled }}
FEEDMESH_DATA_DIR: /data
{{- end }}
{{- $scheme := ternary "https" "http" (not (empty $root.Values.files.FEEDMESH_TLS_CERT)) }}
{{- range $peer, $_ := omit (include "feedmesh.roles" $root | fromYaml) "gateway" "fanout" (last .) }}
{{- $url := printf "%s://%s:%v" $scheme (include "feedmesh.host" (list $root $peer)) $ports.grpc }}
FEEDMESH_{{ upper $peer }}_URL: {{ repeat (int $root.Values.connectionsPerPeer) (printf "%s," $url) | trimSuffix "," }}
{{- end }}
{{- end -}}

{{/* Those of some references that a component has a use for. Takes (list $ component references). */}}
{{- define "feedmesh.needed" -}}
{{- $component := index . 1 -}}
{{- $owners := dict "FEEDMESH_JWT_SECRET" "gateway" "FEEDMESH_HOOK_KEY" "gateway" "FEEDMESH_RECOMMENDER_KEY" "ranking" -}}
{{- $needed := dict -}}
{{- range $name, $reference := last . -}}
{{- $isNeeded := or (first $).Values.embedded.enabled (eq $component (get $owners $name | default $component)) -}}
{{- if eq $component "migrate" -}}
{{- $isNeeded = regexMatch "^FEEDMESH_(CASSANDRA|REDIS|NATS|STORE_|NAMESPACE|DATA_CENTER|REPLICATION)" $name -}}
{{- end -}}
{{- if and $reference $isNeeded -}}
{{- $_ := set $needed $name $reference -}}
{{- end -}}
{{- end -}}
{{- toYaml $needed -}}
{{- end -}}
