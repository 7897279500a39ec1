-- `record` is an encoded PostRecord, and empty once the post is deleted. `edits` has a PostEdit for each part.
CREATE TABLE IF NOT EXISTS posts (
  key blob PRIMARY KEY,
  record blob,
  edits map<int, blob>
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- The row with an empty `deleted_by` is the id's claim, written only by lightweight transaction.
-- Any other row says that this user deleted the id.
CREATE TABLE IF NOT EXISTS post_ids (
  post_id text,
  deleted_by text,
  author_id text,
  key blob,
  PRIMARY KEY (post_id, deleted_by)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- A bucket is the first two bytes of the key: about 50 days.
CREATE TABLE IF NOT EXISTS outboxes (
  user_id text,
  bucket int,
  key blob,
  PRIMARY KEY ((user_id, bucket), key)
) WITH CLUSTERING ORDER BY (key DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};

CREATE TABLE IF NOT EXISTS outbox_buckets (
  user_id text,
  bucket int,
  PRIMARY KEY (user_id, bucket)
) WITH CLUSTERING ORDER BY (bucket DESC) AND compaction = {'class': 'UnifiedCompactionStrategy'};
