-- `record` is an encoded MarkRecord, written at its own stamp.
CREATE TABLE IF NOT EXISTS marks (
  user_id text,
  kind int,
  list_id text,
  name text,
  record blob,
  PRIMARY KEY (user_id, kind, list_id, name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};
