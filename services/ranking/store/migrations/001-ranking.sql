CREATE TABLE engagements (
  user_id BLOB NOT NULL,
  post BLOB NOT NULL,
  kind INTEGER NOT NULL,
  comment_id BLOB NOT NULL,
  stamp INTEGER NOT NULL,
  is_on INTEGER NOT NULL,
  stored_at INTEGER NOT NULL,
  UNIQUE (user_id, post, kind, comment_id, stamp)
);
CREATE INDEX engagements_by_age ON engagements (stored_at);

CREATE TABLE heat_credits (
  minute INTEGER NOT NULL,
  who BLOB NOT NULL,
  post BLOB NOT NULL,
  kind INTEGER NOT NULL,
  version INTEGER NOT NULL,
  is_on INTEGER NOT NULL,
  UNIQUE (minute, who)
);

CREATE TABLE seen_posts (
  user_id BLOB NOT NULL,
  post BLOB NOT NULL,
  stored_at INTEGER NOT NULL,
  UNIQUE (user_id, post)
);
CREATE INDEX seen_posts_by_age ON seen_posts (stored_at);

CREATE TABLE boards (
  period INTEGER NOT NULL,
  time INTEGER NOT NULL,
  record BLOB NOT NULL,
  UNIQUE (period, time)
);
