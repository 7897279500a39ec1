-- A queue, so nothing is deleted: finishing an entry blanks it and lets it expire.
CREATE TABLE IF NOT EXISTS journal (
  topic text,
  minute int,
  shard int,
  id blob,
  state int,
  intent blob,
  PRIMARY KEY ((topic, minute, shard), id)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'} AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS journal_checkpoints (
  topic text PRIMARY KEY,
  checkpoint blob
);

CREATE TABLE IF NOT EXISTS switches (
  scope text,
  name text,
  value double,
  PRIMARY KEY (scope, name)
);
