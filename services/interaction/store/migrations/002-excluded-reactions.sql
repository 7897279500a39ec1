CREATE TABLE excluded_reactions (
  post BLOB NOT NULL,
  id BLOB NOT NULL,
  kind INTEGER NOT NULL,
  version INTEGER NOT NULL,
  PRIMARY KEY (post, id)
) WITHOUT ROWID;

CREATE TABLE reaction_backfill (
  id INTEGER PRIMARY KEY,
  cursor BLOB NOT NULL
);
