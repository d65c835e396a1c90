CREATE TABLE rules (
    id      INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused, since the audit trail names rules by it
    project TEXT NOT NULL,
    granted TEXT NOT NULL,                     -- a policy grant, as JSON
    session TEXT,
    expires INTEGER,
    created INTEGER NOT NULL,
    author  TEXT NOT NULL
);
CREATE INDEX rules_by_grant ON rules (project, granted);
CREATE INDEX rules_by_session ON rules (session) WHERE session IS NOT NULL;

-- One row for each request or automatic allow. A request is pending while it has no outcome.
CREATE TABLE audit (
    id         INTEGER PRIMARY KEY,
    at         INTEGER NOT NULL,
    request    TEXT,
    project    TEXT NOT NULL,
    session    TEXT NOT NULL,
    tool       TEXT NOT NULL,
    summary    TEXT NOT NULL,
    outcome    TEXT,
    decided_by TEXT,
    reason     TEXT,
    decided_at INTEGER,
    shown      TEXT
);
CREATE INDEX audit_pending ON audit (id) WHERE outcome IS NULL;
CREATE INDEX audit_by_request ON audit (request) WHERE request IS NOT NULL;

CREATE TABLE history (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    at      INTEGER NOT NULL,
    speaker TEXT NOT NULL,
    text    TEXT NOT NULL
);
CREATE INDEX history_by_session ON history (session);

-- Small JSON records that a part of the daemon keeps across restarts.
CREATE TABLE notes (
    topic   TEXT NOT NULL,
    key     TEXT NOT NULL,
    value   TEXT NOT NULL,
    expires INTEGER,
    PRIMARY KEY (topic, key)
) WITHOUT ROWID;
