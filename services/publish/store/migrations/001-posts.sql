CREATE TABLE posts (
  key BLOB PRIMARY KEY,
  record BLOB NOT NULL
);

CREATE TABLE post_ids (
  post_id BLOB PRIMARY KEY,
  author_id BLOB NOT NULL,
  key BLOB NOT NULL
) WITHOUT ROWID;

CREATE TABLE deleted_post_ids (
  post_id BLOB NOT NULL,
  deleted_by BLOB NOT NULL,
  PRIMARY KEY (post_id, deleted_by)
) WITHOUT ROWID;

CREATE TABLE outboxes (
  user_id BLOB NOT NULL,
  key BLOB NOT NULL,
  PRIMARY KEY (user_id, key)
) WITHOUT ROWID;

CREATE TABLE post_edits (
  key BLOB NOT NULL,
  part INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  edit BLOB NOT NULL,
  PRIMARY KEY (key, part)
);
