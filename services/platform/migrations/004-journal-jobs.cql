-- An entry is unfinished while `intent` or `job` has bytes. `state` is no longer read.
-- `skipFormat1Events` completes this migration.
ALTER TABLE journal ADD IF NOT EXISTS job blob;
