-- One row: the secret from which the keys that encrypt page tokens are derived.
CREATE TABLE token_key (secret BLOB NOT NULL);

INSERT INTO token_key VALUES (randomblob(32));
