#!/bin/sh
# Regenerates the dumps in this directory from the synthetic rows in *.sql and *-input.jsonl. Tests do not run it.
# It replaces `posts` and `follows` in the given databases, so use scratch servers on this machine.
#   PGHOST, PGPORT, PGUSER  for psql
#   MYSQL_ARGS              connection arguments and a database name
#   OUTFILE_DIRECTORY       an empty directory that the MySQL server may write to
#   MONGO_URI               with a database name
# The committed dumps are from PostgreSQL 15, MariaDB 10.11, and MongoDB 8.3 with mongoexport 100.13.
set -eu
cd "$(dirname "$0")"

psql -q -f postgres.sql

mysql $MYSQL_ARGS <mysql.sql
for table in posts follows; do
  mysql $MYSQL_ARGS --default-character-set=utf8mb4 --batch -e "SELECT * FROM $table" >"mysql-batch-$table.tsv"
  mysql $MYSQL_ARGS -e "SELECT * FROM $table INTO OUTFILE '$OUTFILE_DIRECTORY/mysql-outfile-$table.tsv'"
done
mysql $MYSQL_ARGS -e "SELECT * FROM posts INTO OUTFILE '$OUTFILE_DIRECTORY/mysql-outfile-posts.csv'
  FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'"
mv "$OUTFILE_DIRECTORY"/mysql-outfile-* .

mongoimport --quiet --uri "$MONGO_URI" --drop --maintainInsertionOrder -c posts mongo-input.jsonl
mongoimport --quiet --uri "$MONGO_URI" --drop --maintainInsertionOrder -c follows mongo-follows-input.jsonl
export_collection() { mongoexport --quiet --uri "$MONGO_URI" -c "$@"; }
export_collection posts -o mongo-posts.jsonl
export_collection posts --jsonArray -o mongo-posts-array.txt
export_collection posts --jsonArray --pretty -o mongo-posts-array-pretty.txt
export_collection posts --type csv --fields _id,userId,content,isPrivate,deletedAt,createdAt -o mongo-posts.csv
export_collection follows -o mongo-follows.jsonl
export_collection follows --jsonFormat canonical -o mongo-follows-canonical.jsonl
export_collection follows --pretty -o mongo-follows-pretty.txt
export_collection follows --type csv --fields follower,followed,createdAt -o mongo-follows.csv
