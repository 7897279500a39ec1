apiVersion: v2
name: feedmesh
description: A self-hosted feed engine
type: application
version: 0.3.0
appVersion: "0.3.0"
annotations:
  # STORAGE_FORMAT of appVersion. An upgrade that changes it stops the old pods before the migration.
  feedmesh/storage-format: "2"
# gRPC probes are stable from 1.27.
kubeVersion: ">=1.27.0-0"
