-- An entry is deleted once neither `intent` nor `job` has bytes.
ALTER TABLE journal DROP COLUMN announced;
ALTER TABLE journal ADD COLUMN job BLOB;

-- The batches so far have no records for these consumers.
INSERT INTO switches
SELECT CAST('cursors' AS BLOB), CAST(value AS BLOB), seq
FROM sqlite_sequence, json_each('["followerSegments", "reactionSegments", "count_audit", "ranking"]')
WHERE name = 'event_log';
