-- These may be missing from a file that an earlier release made.
CREATE INDEX IF NOT EXISTS findings_overdue ON findings (time) WHERE kind = 'deadline' AND status = 'open';
CREATE TABLE IF NOT EXISTS streams (
    name TEXT PRIMARY KEY,
    -- The findings of the entries of the event log before this one have been stored.
    position INTEGER NOT NULL,
    -- JSON that tells which findings of later entries are news.
    news TEXT NOT NULL
) STRICT;
-- While a stream is being recomputed, the findings that had been announced before.
CREATE TABLE IF NOT EXISTS announced_before (
    stream TEXT NOT NULL,
    id TEXT NOT NULL,
    change INTEGER NOT NULL,
    -- What every target has heard, or null if one may yet be sent a passing state.
    status TEXT,
    PRIMARY KEY (stream, id)
) STRICT;
