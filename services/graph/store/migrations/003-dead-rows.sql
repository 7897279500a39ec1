-- These keep unfollows and cleared marks out of the reads of one user's follows and marks.
CREATE INDEX following_not_removed ON following (source_id) WHERE segment != -1;

-- 1 for a cleared block, mute, list or member. Such a row may also have 0.
ALTER TABLE marks ADD COLUMN is_cleared INTEGER NOT NULL DEFAULT 0;
CREATE INDEX marks_not_cleared ON marks (user_id, kind, list_id) WHERE is_cleared = 0;
