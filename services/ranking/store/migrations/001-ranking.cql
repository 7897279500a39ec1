-- One row for each version of a like, comment, repost or completed view. Rows are only added, and expire.
-- Views are kept apart, as they would bury the rest.
CREATE TABLE IF NOT EXISTS engagements (
  user_id text,
  is_view boolean,
  post blob,
  kind int,
  comment_id text,
  stamp double,
  is_on boolean,
  PRIMARY KEY ((user_id, is_view), post, kind, comment_id, stamp)
) WITH CLUSTERING ORDER BY (post DESC, kind ASC, comment_id ASC, stamp DESC)
  AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- The truth about heat. `who` is a hash of user, post and kind. Rows expire.
CREATE TABLE IF NOT EXISTS heat_credits (
  minute int,
  shard int,
  who blob,
  post blob,
  kind int,
  version int,
  is_on boolean,
  PRIMARY KEY ((minute, shard), who)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'} AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS seen_posts (
  user_id text,
  post blob,
  PRIMARY KEY (user_id, post)
) WITH CLUSTERING ORDER BY (post DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- `record` is an encoded BoardRecord. A snapshot is written once, by a lightweight transaction.
CREATE TABLE IF NOT EXISTS board_snapshots (
  period int,
  time double,
  record blob,
  PRIMARY KEY ((period, time))
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- One partition, whose rows expire.
CREATE TABLE IF NOT EXISTS live_boards (
  id int,
  time double,
  record blob,
  PRIMARY KEY (id, time)
) WITH CLUSTERING ORDER BY (time DESC) AND gc_grace_seconds = 10800;
