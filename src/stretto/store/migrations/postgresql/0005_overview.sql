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
