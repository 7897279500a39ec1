CREATE TEMP TABLE posts (id int, user_id int, content text, is_private boolean, deleted_at timestamptz, created_at timestamptz);
INSERT INTO posts VALUES
  (1, 7, '"Never closed', false, NULL, '2024-01-31 09:30:00Z'),
  (2, 8, 'Private note', true, NULL, '2024-01-31 09:30:00Z'),
  (3, 8, 'A screen of 27"', false, NULL, '2024-01-31 09:30:00Z'),
  (4, 7, E'One\r\n\n# two\tthree\n', false, NULL, '2024-01-31 09:30:00Z'),
  (5, 7, 'C:\temp\new, \N and \', false, NULL, '2024-01-31 09:30:00Z'),
  (6, 7, NULL, false, NULL, '2024-01-31 09:30:00Z'),
  (7, NULL, 'No author', false, NULL, '2024-01-31 09:30:00Z'),
  (8, 9, '"Zoë 👩"', false, NULL, '2024-01-31 09:30:00Z'),
  (9, 9, 'Deleted', false, '2024-02-01 10:00:00Z', '2024-01-31 09:30:00Z');
CREATE TEMP TABLE follows (follower_id int, followed_id int, created_at timestamptz);
INSERT INTO follows VALUES (7, 8, '2024-01-31 09:30:00Z'), (NULL, 8, NULL), (8, 9, NULL);
SET timezone = 'Asia/Kolkata';
\copy posts TO 'postgres-posts.tsv'
\copy posts TO 'postgres-posts-header.tsv' (HEADER)
\copy posts TO 'postgres-posts.csv' (FORMAT csv, HEADER)
\copy follows TO 'postgres-follows.tsv'
\copy follows TO 'postgres-follows.csv' (FORMAT csv)
