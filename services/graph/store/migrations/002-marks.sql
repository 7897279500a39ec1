CREATE TABLE marks (
  user_id BLOB NOT NULL,
  kind INTEGER NOT NULL,
  list_id BLOB NOT NULL,
  name BLOB NOT NULL,
  stamp INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (user_id, kind, list_id, name)
) WITHOUT ROWID;
