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
