-- One row: the secret from which the keys that encrypt page tokens are derived. Each uuid() has 122 bits from SecureRandom.
CREATE TABLE IF NOT EXISTS token_key (
  id int PRIMARY KEY,
  first_half uuid,
  second_half uuid
);

INSERT INTO token_key (id, first_half, second_half) VALUES (0, uuid(), uuid()) IF NOT EXISTS;
