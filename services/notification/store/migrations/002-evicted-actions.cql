-- Likes, reposts, follows and requests that a user was notified of, and that no longer fit in `notifications`.
-- `bucket` is a hash of recipient, subject and one of 4 shards, and `id` of the action. Rows expire, and are only read by key.
CREATE TABLE IF NOT EXISTS evicted_actions (
  bucket blob,
  id blob,
  PRIMARY KEY (bucket, id)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};
