-- Reactions that ranking must not count. `id` is a hash of the reaction, which is excluded while `version` is odd.
-- A row is written at its version and overwritten, so no read meets a tombstone.
CREATE TABLE IF NOT EXISTS excluded_reactions (
  post blob,
  shard int,
  id blob,
  kind int,
  version int,
  PRIMARY KEY ((post, shard), id)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- The number of excluded reactions of each kind in one shard, written at the sum of the shard's versions.
CREATE TABLE IF NOT EXISTS excluded_counts (
  post blob,
  shard int,
  counts frozen<list<int>>,
  PRIMARY KEY (post, shard)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- One row: the checkpoint of the scan that indexes reactions stored before this migration.
CREATE TABLE IF NOT EXISTS reaction_backfill (
  id int PRIMARY KEY,
  cursor blob
);
