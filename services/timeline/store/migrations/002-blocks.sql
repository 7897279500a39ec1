CREATE TABLE timeline_blocks (
  user_id BLOB NOT NULL,
  basis BLOB NOT NULL,
  floor BLOB NOT NULL,
  ceiling INTEGER NOT NULL,
  keys BLOB NOT NULL,
  PRIMARY KEY (user_id, basis, floor)
);
