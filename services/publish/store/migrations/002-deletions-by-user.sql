CREATE INDEX deleted_post_ids_by_user ON deleted_post_ids (deleted_by, post_id);
