-- A bucket is a week since 1970. Rows expire.
CREATE TABLE IF NOT EXISTS timelines (
  user_id text,
  bucket int,
  key blob,
  present boolean,
  PRIMARY KEY ((user_id, bucket), key)
) WITH CLUSTERING ORDER BY (key DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'} AND gc_grace_seconds = 10800;

CREATE TABLE IF NOT EXISTS readers (
  user_id text PRIMARY KEY,
  period double,
  active_at double
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- `coverage` is an encoded TimelineCoverage. It is large, so fan-out's reads of `readers` are spared it.
CREATE TABLE IF NOT EXISTS timeline_coverage (
  user_id text PRIMARY KEY,
  coverage blob
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

CREATE TABLE IF NOT EXISTS pull_marks (
  shard int,
  author_id text,
  time double,
  PRIMARY KEY (shard, author_id)
);

CREATE TABLE IF NOT EXISTS delivery_modes (
  author_id text PRIMARY KEY,
  mode int
);
