CREATE TABLE own_reactions (
  source_id BLOB NOT NULL,
  target_id BLOB NOT NULL,
  stamp INTEGER NOT NULL,
  segment INTEGER NOT NULL,
  PRIMARY KEY (source_id, target_id, stamp, segment)
) WITHOUT ROWID;

CREATE TABLE post_reactions (
  target_id BLOB NOT NULL,
  segment INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  source_id BLOB NOT NULL,
  PRIMARY KEY (target_id, segment, stamp, source_id)
) WITHOUT ROWID;

CREATE TABLE reaction_segments (
  target_id BLOB NOT NULL,
  segment INTEGER NOT NULL,
  size INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  PRIMARY KEY (target_id, segment)
) WITHOUT ROWID;

CREATE TABLE touched_segments (
  label BLOB NOT NULL,
  target_id BLOB NOT NULL,
  segment INTEGER NOT NULL,
  PRIMARY KEY (label, target_id, segment)
) WITHOUT ROWID;

CREATE TABLE comments (
  id BLOB PRIMARY KEY,
  record BLOB NOT NULL
);
