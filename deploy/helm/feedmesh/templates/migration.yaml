{{- /* No hook: one before the install would wait for the trial's Cassandra, and one after it for pods that wait for it. */}}
{{- if not .Values.embedded.enabled }}
{{- $id := list . "migrate" }}
{{- $settings := include "feedmesh.settings" . | fromYaml }}
{{- $pod := include "feedmesh.pod" (dict "root" . "component" "migrate" "values" .Values.defaults "settings" $settings "args" (list "migrate" "--wait=600")) }}
{{- $metadata := include "feedmesh.metadata" $id | fromYaml }}
{{- /* A Job cannot be changed, so each has a new name. The pod counts too, as `helm template` is always at revision 1. */}}
{{- $_ := set $metadata "name" (printf "%s-%s" $metadata.name (print .Release.Revision $pod | sha256sum | trunc 8)) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # It fails until Cassandra is up.
  backoffLimit: 20
  template:
    metadata:
      labels:
        {{- include "feedmesh.selector" $id | nindent 8 }}
    spec:
      restartPolicy: OnFailure
      {{- $pod | nindent 6 }}
{{- end }}
