CREATE TABLE journal (
  topic BLOB NOT NULL,
  id BLOB NOT NULL,
  announced INTEGER NOT NULL,
  intent BLOB NOT NULL,
  PRIMARY KEY (topic, id)
);

CREATE TABLE switches (
  scope BLOB NOT NULL,
  name BLOB NOT NULL,
  value REAL NOT NULL,
  PRIMARY KEY (scope, name)
) WITHOUT ROWID;
