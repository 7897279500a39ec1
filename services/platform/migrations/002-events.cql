-- A batch takes the next number by a lightweight transaction. Rows expire.
CREATE TABLE IF NOT EXISTS event_log (
  bucket int,
  number double,
  bytes blob,
  PRIMARY KEY (bucket, number)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'} AND gc_grace_seconds = 86400;

-- One row, at or just below the last number. It outlives the batches, so that numbers never start again.
CREATE TABLE IF NOT EXISTS event_log_end (
  id int PRIMARY KEY,
  number double
);
