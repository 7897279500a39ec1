CREATE TABLE timelines (
  user_id BLOB NOT NULL,
  key BLOB NOT NULL,
  PRIMARY KEY (user_id, key)
) WITHOUT ROWID;

CREATE TABLE readers (
  user_id BLOB PRIMARY KEY,
  period INTEGER NOT NULL DEFAULT 0,
  active_at INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE timeline_coverage (
  user_id BLOB PRIMARY KEY,
  coverage BLOB NOT NULL
);

CREATE TABLE pull_marks (
  author_id BLOB PRIMARY KEY,
  time INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE delivery_modes (
  author_id BLOB PRIMARY KEY,
  mode INTEGER NOT NULL
) WITHOUT ROWID;
