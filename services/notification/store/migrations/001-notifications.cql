-- All of a user's groups in one bounded value, written at the event log's position. It is replaced, so no read
-- walks tombstones. Rows expire.
CREATE TABLE IF NOT EXISTS notifications (
  user_id text PRIMARY KEY,
  record blob
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- How far a user has seen or read, written at that position. Rows expire, and are only read by name.
CREATE TABLE IF NOT EXISTS notification_marks (
  user_id text,
  name text,
  position double,
  PRIMARY KEY (user_id, name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};
