-- One row for each version of a follow, and the newest counts. Segment -1 is an unfollow, and -2 a request.
CREATE TABLE IF NOT EXISTS following (
  source_id text,
  target_id text,
  stamp double,
  segment int,
  PRIMARY KEY (source_id, target_id, stamp, segment)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- New followers fill the account's last segment, and a new one is opened at about 10,000.
CREATE TABLE IF NOT EXISTS followers (
  target_id text,
  segment int,
  stamp double,
  source_id text,
  PRIMARY KEY ((target_id, segment), stamp, source_id)
) WITH CLUSTERING ORDER BY (stamp DESC, source_id DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- Segment 0 exists without a row.
CREATE TABLE IF NOT EXISTS follower_segments (
  target_id text,
  segment int,
  size int,
  PRIMARY KEY (target_id, segment)
) WITH CLUSTERING ORDER BY (segment DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- The segments that a bulk load wrote to, which are counted when it ends.
CREATE TABLE IF NOT EXISTS loaded_segments (
  label text,
  shard int,
  target_id text,
  segment int,
  PRIMARY KEY ((label, shard), target_id, segment)
) WITH default_time_to_live = 2592000 AND compaction = {'class': 'UnifiedCompactionStrategy'};
