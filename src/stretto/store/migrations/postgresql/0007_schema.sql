-- Follows its namesake, and replaces what PostgreSQL cannot take as SQLite has it.

CREATE TABLE stretto_format (version INTEGER NOT NULL);

INSERT INTO stretto_format VALUES (0);

-- The number of each process's latest transaction.
CREATE TABLE receipts (
    writer TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    at     REAL NOT NULL
);

-- An index row holds about 2,700 bytes. This stands in for a text, and starts as it does.
CREATE FUNCTION short(whole text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN
    CASE WHEN length(whole) <= 200 THEN whole
    ELSE left(whole, 200) || encode(sha256(replace(whole, chr(92), repeat(chr(92), 2))::bytea), 'hex')
    END;

ALTER TABLE board_writes DROP CONSTRAINT board_writes_owner_board_key_version_key;
CREATE UNIQUE INDEX versions_of_key ON board_writes (owner, short(board), short(key), version);

DROP INDEX confined_writes;
CREATE INDEX confined_writes ON board_writes (owner, short(confinement)) WHERE confinement != '';

CREATE TABLE run_search (rowid INTEGER PRIMARY KEY, text TEXT NOT NULL);

ALTER TABLE waits ADD COLUMN rowid INTEGER PRIMARY KEY;

DROP INDEX runs_by_team, runs_by_team_and_status;
CREATE INDEX runs_by_team ON runs (short(flow), number) WHERE shadow_of IS NULL;
CREATE INDEX runs_by_team_and_status ON runs (short(flow), status, number) WHERE shadow_of IS NULL;

ALTER TABLE ended_tasks DROP CONSTRAINT ended_tasks_pkey;
CREATE UNIQUE INDEX tasks_by_agent ON ended_tasks (short(agent), ended, run, step);

ALTER TABLE prompts DROP CONSTRAINT prompts_pkey;
CREATE UNIQUE INDEX prompts_of_run ON prompts (run, short(name), fingerprint);

-- A sum is spread over rows, so that processes seldom wait for each other's commits.
ALTER TABLE counters
    DROP CONSTRAINT counters_name_subject_detail_key,
    ADD COLUMN shard INTEGER NOT NULL DEFAULT pg_backend_pid() % 31,
    ADD COLUMN rowid INTEGER PRIMARY KEY;
CREATE UNIQUE INDEX series ON counters (name, short(subject), detail, shard);
