-- Both are NULL for a run from before this format, which goes unchecked.
-- From this format on, a long value is also stored in pieces, which no earlier one could read.
ALTER TABLE runs ADD COLUMN input_checksum INTEGER;
-- The sum of its events' checksums.
ALTER TABLE runs ADD COLUMN checksum INTEGER;
