CREATE TABLE notifications (
  user_id BLOB NOT NULL UNIQUE,
  position INTEGER NOT NULL,
  stored_at INTEGER NOT NULL,
  record BLOB NOT NULL
);
CREATE INDEX notifications_by_age ON notifications (stored_at);

CREATE TABLE notification_marks (
  user_id BLOB NOT NULL,
  name BLOB NOT NULL,
  position INTEGER NOT NULL,
  stored_at INTEGER NOT NULL,
  UNIQUE (user_id, name)
);
CREATE INDEX notification_marks_by_age ON notification_marks (stored_at);
