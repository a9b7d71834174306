ALTER TABLE board_writes DROP CONSTRAINT board_writes_owner_board_key_version_key;
CREATE UNIQUE INDEX versions_of_key ON board_writes (owner, short(board), short(key), version);

DROP INDEX confined_writes;
CREATE INDEX confined_writes ON board_writes (owner, short(confinement)) WHERE confinement != '';
