-- `block` is the ceiling (6 bytes of milliseconds) and then the keys: one cell, so concurrent writes cannot mix.
-- Rows expire. Their TTL is above gc_grace_seconds, so an expired row never counts as a tombstone.
CREATE TABLE IF NOT EXISTS timeline_blocks (
  user_id text,
  basis blob,
  floor blob,
  block blob,
  PRIMARY KEY (user_id, basis, floor)
) WITH CLUSTERING ORDER BY (basis ASC, floor DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'} AND gc_grace_seconds = 10800;
