-- Times are microseconds since 1970. Lease columns are in no index.
-- Every index ends with the id; naming it would keep SQLite from seeking by it.
CREATE TABLE {{table}} (
    id          INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    nonce       INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    run_at      INTEGER NOT NULL,
    state       INTEGER NOT NULL DEFAULT 0,
    token       INTEGER NOT NULL DEFAULT 0,
    lease_until INTEGER NOT NULL DEFAULT 0,
    shelf       INTEGER NOT NULL DEFAULT 0,
    order_hash  INTEGER,
    unique_hash INTEGER,
    attempts    INTEGER NOT NULL DEFAULT 0,
    losses      INTEGER NOT NULL DEFAULT 0,
    crashes     INTEGER NOT NULL DEFAULT 0,
    holder      INTEGER NOT NULL DEFAULT 0,
    name        TEXT NOT NULL,
    queue       TEXT NOT NULL,
    order_key   TEXT NOT NULL DEFAULT '',
    unique_key  TEXT NOT NULL DEFAULT '',
    last_error  TEXT,
    errors      TEXT,
    meta        TEXT,
    payload     BLOB NOT NULL
);

CREATE INDEX {{name_ready}} ON {{table}} (name, run_at) WHERE state = 0;

CREATE INDEX {{name_aside}} ON {{table}} (state, name, run_at) WHERE state <> 0;

CREATE INDEX {{name_shelved}} ON {{table}} (name, shelf) WHERE shelf <> 0;

CREATE INDEX {{name_ordered}} ON {{table}} (order_hash) WHERE order_hash IS NOT NULL;

CREATE INDEX {{name_keyed}} ON {{table}} (unique_hash) WHERE unique_hash IS NOT NULL;

CREATE TABLE {{table_unique}} (
    hash       INTEGER NOT NULL,
    retention  INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    name       TEXT NOT NULL,
    unique_key TEXT NOT NULL,
    PRIMARY KEY (hash, name, unique_key)
) WITHOUT ROWID;

CREATE INDEX {{name_unique_expiry}} ON {{table_unique}} (expires_at, hash);

CREATE TABLE {{table_archive}} (
    id          INTEGER NOT NULL,
    nonce       INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    expires_at  INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    name        TEXT NOT NULL,
    queue       TEXT NOT NULL,
    order_key   TEXT NOT NULL,
    unique_key  TEXT NOT NULL,
    last_error  TEXT,
    errors      TEXT,
    meta        TEXT,
    payload     BLOB NOT NULL,
    PRIMARY KEY (id, nonce)
);

CREATE INDEX {{name_archive_expiry}} ON {{table_archive}} (expires_at);

CREATE TABLE {{table_control}} (
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    amount INTEGER NOT NULL,
    detail TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

INSERT INTO {{table_control}} (kind, name, amount) VALUES ('version', '', 1);
