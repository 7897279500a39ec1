-- One row for each version of a reaction, and the newest counts. Segment -1 is a removal.
CREATE TABLE IF NOT EXISTS own_reactions (
  source_id text,
  target_id text,
  stamp double,
  segment int,
  PRIMARY KEY (source_id, target_id, stamp, segment)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- A post's reactions of one kind fill segments of about 2,000. Indexes by user and by comment are in segment 0.
CREATE TABLE IF NOT EXISTS post_reactions (
  target_id text,
  segment int,
  stamp double,
  source_id text,
  PRIMARY KEY ((target_id, segment), stamp, source_id)
) WITH CLUSTERING ORDER BY (stamp DESC, source_id DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- Segment 0 exists without a row.
CREATE TABLE IF NOT EXISTS reaction_segments (
  target_id text,
  segment int,
  size int,
  PRIMARY KEY (target_id, segment)
) WITH CLUSTERING ORDER BY (segment DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- The segments that changed in each minute, for the audit.
CREATE TABLE IF NOT EXISTS touched_segments (
  label text,
  shard int,
  target_id text,
  segment int,
  PRIMARY KEY ((label, shard), target_id, segment)
) WITH default_time_to_live = 604800 AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- `record` is an encoded CommentRecord, without its text once the comment is deleted.
CREATE TABLE IF NOT EXISTS comments (
  id text PRIMARY KEY,
  record blob
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};
