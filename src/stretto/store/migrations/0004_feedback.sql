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
