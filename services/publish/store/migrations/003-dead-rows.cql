-- True in a dead row, and otherwise unset. Its write timestamp says when the row may be swept.
ALTER TABLE outboxes ADD IF NOT EXISTS is_removed boolean;
