CREATE TABLE findings (
    -- Grows with every change of status. Pushes and eviction go by it.
    change INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    time INTEGER NOT NULL,
    rule TEXT NOT NULL,
    "case" TEXT NOT NULL,
    step TEXT NOT NULL,
    kind TEXT NOT NULL,
    severity TEXT NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    process TEXT,
    stream TEXT NOT NULL,
    -- The entry of the event log that last wrote it, -1 while its stream is being recomputed, or -2 if it
    -- cannot be recomputed.
    position INTEGER NOT NULL,
    -- The wall-clock time at which it last opened as news. Null for a finding that is not pushed.
    announced INTEGER
) STRICT;
CREATE UNIQUE INDEX findings_by_id ON findings (id, stream);
CREATE INDEX findings_by_case ON findings ("case");
CREATE INDEX findings_by_time ON findings (time);
CREATE INDEX findings_to_push ON findings (change) WHERE announced IS NOT NULL;

CREATE TABLE targets (
    name TEXT PRIMARY KEY,
    -- The last change that it has accepted.
    delivered INTEGER NOT NULL
) STRICT;

PRAGMA user_version = 1;
