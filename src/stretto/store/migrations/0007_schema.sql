-- Format 7, the first that was released. Never edit this file: add a migration.

CREATE TABLE runs (
    number        INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,
    flow          TEXT NOT NULL,
    status        TEXT NOT NULL,
    created       REAL NOT NULL,
    updated       REAL NOT NULL,
    input         TEXT NOT NULL,
    input_digest  TEXT NOT NULL,
    -- How the command line started the run, as JSON; NULL if a program did.
    launch        TEXT,
    problems      TEXT NOT NULL DEFAULT '[]',
    owner         TEXT,
    fence         INTEGER NOT NULL DEFAULT 0,
    -- Sums over the run's events, kept here so that listing runs reads no journal.
    calls         INTEGER NOT NULL DEFAULT 0,
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost          REAL DEFAULT 0,
    reused_calls  INTEGER NOT NULL DEFAULT 0,
    -- Set by another process, for the run's owner to see.
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    -- For a shadow run, the id of the real run that it was tried beside.
    shadow_of     TEXT,
    -- One short line of its input.
    preview       TEXT NOT NULL DEFAULT '',
    -- Whether it has started a step, and is neither a dry run nor a shadow.
    is_work       INTEGER NOT NULL DEFAULT 0,
    -- The time that it has run, up to `began`: its latest start or resume, or NULL after an end.
    seconds       REAL NOT NULL DEFAULT 0,
    began         REAL,
    -- The highest of the fleet's attempts that has claimed the run.
    attempt_sequence INTEGER NOT NULL DEFAULT -1,
    attempt_number   INTEGER NOT NULL DEFAULT -1,
    -- For a run that is with a fleet, its queue. While it has no owner, it waits for a worker.
    queue         TEXT,
    -- What else its worker needs to know, as JSON.
    submission    TEXT,
    -- How many open questions its workflow sleeps on. If another number are open, it must be woken.
    awaited       INTEGER,
    -- Rises whenever `awaited` is set.
    revision      INTEGER NOT NULL DEFAULT 0,
    -- How many of its attempts in a row have lost their worker.
    deaths        INTEGER NOT NULL DEFAULT 0,
    -- `checksum` is the sum of its events'. Both are NULL for a run migrated into format 7.
    input_checksum INTEGER,
    checksum      INTEGER
);

CREATE INDEX runs_to_cancel ON runs (owner) WHERE cancel_requested = 1;
CREATE INDEX shadow_runs ON runs (shadow_of) WHERE shadow_of IS NOT NULL;
CREATE INDEX runs_asleep ON runs (queue) WHERE awaited IS NOT NULL;
CREATE INDEX runs_by_team ON runs (flow, number) WHERE shadow_of IS NULL;
CREATE INDEX runs_by_status ON runs (status, number) WHERE shadow_of IS NULL;
CREATE INDEX runs_by_team_and_status ON runs (flow, status, number) WHERE shadow_of IS NULL;
CREATE INDEX newest_shadows ON runs (number) WHERE shadow_of IS NOT NULL;

CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    run      INTEGER NOT NULL REFERENCES runs (number),
    body     TEXT NOT NULL,
    value    TEXT
);

CREATE INDEX events_of_run ON events (run, position);

-- Long text, stored once however many values hold it.
CREATE TABLE contents (
    digest TEXT PRIMARY KEY,
    text   TEXT NOT NULL
);

-- Every version of every key. A key's value is its highest version.
CREATE TABLE board_writes (
    position    INTEGER PRIMARY KEY,
    -- The number of the run that the board belongs to; 0 for a board that runs share.
    owner       INTEGER NOT NULL,
    board       TEXT NOT NULL,
    key         TEXT NOT NULL,
    version     INTEGER NOT NULL,
    -- NULL for a deletion.
    value       TEXT,
    at          REAL NOT NULL,
    expires     REAL,
    run         TEXT NOT NULL,
    author      TEXT NOT NULL,
    -- The key of the write's own step, and the identity of the step that asked for it.
    step        TEXT NOT NULL,
    writer      TEXT NOT NULL,
    -- The confined steps that it was made in, the outermost first.
    confinement TEXT NOT NULL,
    -- The same when a resume repeats the write, which is then not made again.
    effect      TEXT NOT NULL UNIQUE,
    UNIQUE (owner, board, key, version)
);

CREATE INDEX confined_writes ON board_writes (owner, confinement) WHERE confinement != '';

CREATE TABLE questions (
    run      INTEGER NOT NULL REFERENCES runs (number),
    id       TEXT NOT NULL,
    step     TEXT NOT NULL,
    effect   TEXT NOT NULL,
    text     TEXT NOT NULL,
    schema   TEXT NOT NULL,
    asked    REAL NOT NULL,
    deadline REAL,
    -- open, answered, expired or withdrawn.
    state    TEXT NOT NULL,
    answer   TEXT,
    answered REAL,
    PRIMARY KEY (run, id),
    UNIQUE (run, effect)
);

CREATE INDEX open_questions ON questions (run, step) WHERE state = 'open';
CREATE INDEX questions_by_age ON questions (asked) WHERE state = 'open';

-- What a person made of a review's finding. It holds enough to chart adoption without the journal.
CREATE TABLE feedback (
    run      INTEGER NOT NULL REFERENCES runs (number),
    -- The finding's fingerprint, or a digest of it in a report that has none.
    finding  TEXT NOT NULL,
    file     TEXT NOT NULL,
    line     INTEGER NOT NULL,
    rule     TEXT,
    category TEXT NOT NULL,
    severity TEXT NOT NULL,
    evidence TEXT NOT NULL,
    -- accepted or rejected.
    answer   TEXT NOT NULL,
    note     TEXT,
    at       REAL NOT NULL,
    PRIMARY KEY (run, finding)
);

-- The rowid is the run's number. Trigrams find a part of a word, and Chinese, which has no spaces.
CREATE VIRTUAL TABLE run_search USING fts5 (text, tokenize = 'trigram', columnsize = 0);

-- A task is one call of an agent.
CREATE TABLE open_tasks (
    run   INTEGER NOT NULL,
    step  TEXT NOT NULL,
    agent TEXT NOT NULL,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;

CREATE TABLE ended_tasks (
    agent     TEXT NOT NULL,
    ended     REAL NOT NULL,
    run       INTEGER NOT NULL,
    step      TEXT NOT NULL,
    succeeded INTEGER NOT NULL,
    -- Without `queued`.
    seconds   REAL NOT NULL,
    queued    REAL NOT NULL,
    PRIMARY KEY (agent, ended, run, step)
) WITHOUT ROWID;

-- The pauses that hold tasks up. One that has ended is kept for a little while.
CREATE TABLE waits (
    run    INTEGER NOT NULL,
    -- The step that waits, and the task that it is a part of.
    step   TEXT NOT NULL,
    task   TEXT NOT NULL,
    -- A task that any of several agents could take has a row for each.
    agent  TEXT NOT NULL,
    reason TEXT NOT NULL,
    since  REAL NOT NULL,
    until  REAL
);

CREATE INDEX waits_by_end ON waits (until, run, step);

-- The fingerprint of each agent that a run used, or of the prompts that a step declared.
CREATE TABLE prompts (
    run         INTEGER NOT NULL,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- For a declaration, what the titles of the agents that it covers start with.
    covers      TEXT,
    PRIMARY KEY (run, name, fingerprint)
) WITHOUT ROWID;

CREATE TABLE routes (
    run   INTEGER NOT NULL,
    step  TEXT NOT NULL,
    layer TEXT NOT NULL,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;

-- Sums that only grow, whatever is pruned. The rowid gives the order in which they began.
CREATE TABLE counters (
    name    TEXT NOT NULL,
    -- A team or an agent.
    subject TEXT NOT NULL,
    -- What else the sum is split by, such as a status.
    detail  TEXT NOT NULL,
    amount  REAL NOT NULL,
    UNIQUE (name, subject, detail)
);

-- One row: the last position of an event at the latest prune, so that none is given out twice.
CREATE TABLE pruned (position INTEGER NOT NULL);

INSERT INTO pruned VALUES (0);

-- At most one row: a random name, which tells apart the stores that share a Temporal namespace.
CREATE TABLE store_identity (slot INTEGER NOT NULL UNIQUE, id TEXT NOT NULL);

-- What each process holds and wants under a limit that a fleet shares.
CREATE TABLE permits (
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    held INTEGER NOT NULL,
    wanted INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    priority REAL NOT NULL,
    since REAL NOT NULL,
    renewed REAL NOT NULL,
    PRIMARY KEY (name, holder)
);

-- The last minute's requests to each model that has a rate.
CREATE TABLE permit_uses (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    at REAL NOT NULL,
    tokens INTEGER NOT NULL
);
CREATE INDEX permit_uses_by_name ON permit_uses (name, at);

CREATE TABLE model_pauses (name TEXT PRIMARY KEY, until REAL NOT NULL);

-- The model calls of agents that are placed on another queue.
CREATE TABLE placed_calls (
    ticket TEXT PRIMARY KEY,
    run INTEGER NOT NULL,
    step TEXT NOT NULL,
    errand TEXT NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,
    working INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    UNIQUE (run, step)
);
