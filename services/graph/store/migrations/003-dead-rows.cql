-- True in a dead row, and otherwise unset. Its write timestamp says when the row may be swept.
ALTER TABLE following ADD IF NOT EXISTS is_removed boolean;
ALTER TABLE followers ADD IF NOT EXISTS is_removed boolean;

-- Unfollows (kind 0) and cleared marks that were swept from `following` and `marks`. Each is written at its stamp.
CREATE TABLE IF NOT EXISTS removals (
  user_id text,
  kind int,
  list_id text,
  name text,
  stamp double,
  PRIMARY KEY (user_id, kind, list_id, name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};
