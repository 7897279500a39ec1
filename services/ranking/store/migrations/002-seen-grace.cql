-- Below the rows' TTL, so that an expired row is purgeable at once and never counts as a tombstone.
ALTER TABLE seen_posts WITH gc_grace_seconds = 172800;
