-- For the export of one user's deletion markers. Cassandra indexes the existing rows in the background.
CREATE INDEX IF NOT EXISTS post_ids_by_deleted_by ON post_ids (deleted_by) USING 'sai';
