CREATE TABLE evicted_actions (
  id BLOB NOT NULL UNIQUE,
  stored_at INTEGER NOT NULL
);
CREATE INDEX evicted_actions_by_age ON evicted_actions (stored_at);
