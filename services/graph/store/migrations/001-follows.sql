CREATE TABLE following (
  source_id BLOB NOT NULL,
  target_id BLOB NOT NULL,
  stamp INTEGER NOT NULL,
  segment INTEGER NOT NULL,
  PRIMARY KEY (source_id, target_id, stamp, segment)
) WITHOUT ROWID;

CREATE TABLE followers (
  target_id BLOB NOT NULL,
  segment INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  source_id BLOB NOT NULL,
  PRIMARY KEY (target_id, segment, stamp, source_id)
) WITHOUT ROWID;

CREATE TABLE follower_segments (
  target_id BLOB NOT NULL,
  segment INTEGER NOT NULL,
  size INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  PRIMARY KEY (target_id, segment)
) WITHOUT ROWID;

CREATE TABLE loaded_segments (
  label BLOB NOT NULL,
  target_id BLOB NOT NULL,
  segment INTEGER NOT NULL,
  PRIMARY KEY (label, target_id, segment)
) WITHOUT ROWID;
