SET NAMES utf8mb4;
CREATE OR REPLACE TABLE posts (id int, user_id int, content text, is_private boolean, deleted_at datetime, created_at datetime) CHARSET utf8mb4;
INSERT INTO posts VALUES
  (1, 7, '"Never closed', false, NULL, '2024-01-31 09:30:00'),
  (2, 8, 'Private note', true, NULL, '2024-01-31 09:30:00'),
  (3, 8, 'A screen of 27"', false, NULL, '2024-01-31 09:30:00'),
  (4, 7, 'One\r\n\n# two\tthree\n', false, NULL, '2024-01-31 09:30:00'),
  (5, 7, 'C:\\temp\\new, \\N and \\', false, '0000-00-00 00:00:00', '2024-01-31 09:30:00'),
  (6, 7, NULL, false, NULL, '2024-01-31 09:30:00'),
  (7, NULL, 'No author', false, NULL, '2024-01-31 09:30:00'),
  (8, 9, '"Zoë 👩"', false, NULL, '2024-01-31 09:30:00'),
  (9, 9, 'Deleted', false, '2024-02-01 10:00:00', '2024-01-31 09:30:00');
CREATE OR REPLACE TABLE follows (follower_id int, followed_id int, created_at datetime);
INSERT INTO follows VALUES (7, 8, '2024-01-31 09:30:00'), (NULL, 8, NULL), (8, 9, NULL);
