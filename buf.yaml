version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  # Every owner answers the maintenance calls with the same messages, and Admin hands some calls on as they are.
  ignore_only:
    RPC_REQUEST_RESPONSE_UNIQUE:
      - proto/feedmesh/internal
      - proto/feedmesh/v1/admin.proto
breaking:
  use:
    - FILE
  # Calls between services. The public package and the stored messages (records.proto, jobs.proto) are checked.
  ignore:
    - proto/feedmesh/internal/v1/events.proto
    - proto/feedmesh/internal/v1/graph.proto
    - proto/feedmesh/internal/v1/interaction.proto
    - proto/feedmesh/internal/v1/maintenance.proto
    - proto/feedmesh/internal/v1/notification.proto
    - proto/feedmesh/internal/v1/publish.proto
    - proto/feedmesh/internal/v1/ranking.proto
    - proto/feedmesh/internal/v1/status.proto
    - proto/feedmesh/internal/v1/timeline.proto
