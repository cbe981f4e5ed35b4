-- Times are microseconds since 1970. Text is binary, because collations ignore
-- case, accents and trailing spaces. Lease columns have a fixed size and are in
-- no index, so that a claim rewrites a row in place. DDL commits as it goes, so
-- every statement can be repeated after a crash.
CREATE TABLE IF NOT EXISTS {{table}} (
    id          bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    nonce       bigint NOT NULL,
    created_at  bigint NOT NULL,
    run_at      bigint NOT NULL,
    state       bigint NOT NULL DEFAULT 0,
    token       bigint NOT NULL DEFAULT 0,
    lease_until bigint NOT NULL DEFAULT 0,
    shelf       bigint NOT NULL DEFAULT 0,
    order_hash  bigint,
    unique_hash bigint,
    attempts    int NOT NULL DEFAULT 0,
    losses      int NOT NULL DEFAULT 0,
    crashes     int NOT NULL DEFAULT 0,
    holder      int NOT NULL DEFAULT 0,
    name        varbinary(255) NOT NULL,
    queue       varbinary(255) NOT NULL,
    order_key   varbinary(512) NOT NULL DEFAULT '',
    unique_key  varbinary(512) NOT NULL DEFAULT '',
    last_error  blob,
    errors      blob,
    meta        blob,
    payload     mediumblob NOT NULL,
    KEY ready (state, name, run_at, id),
    KEY shelved (name, queue, shelf, id),
    KEY ordered (order_hash, id),
    KEY keyed (unique_hash)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS {{table_unique}} (
    hash       bigint NOT NULL,
    retention  bigint NOT NULL,
    expires_at bigint NOT NULL,
    name       varbinary(255) NOT NULL,
    unique_key varbinary(512) NOT NULL,
    PRIMARY KEY (hash, name, unique_key),
    KEY expiry (expires_at, hash)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS {{table_archive}} (
    id          bigint NOT NULL,
    nonce       bigint NOT NULL,
    created_at  bigint NOT NULL,
    finished_at bigint NOT NULL,
    expires_at  bigint NOT NULL,
    attempts    int NOT NULL,
    name        varbinary(255) NOT NULL,
    queue       varbinary(255) NOT NULL,
    order_key   varbinary(512) NOT NULL,
    unique_key  varbinary(512) NOT NULL,
    last_error  blob,
    errors      blob,
    meta        blob,
    payload     mediumblob NOT NULL,
    PRIMARY KEY (id, nonce),
    KEY expiry (expires_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS {{table_control}} (
    kind   varbinary(16) NOT NULL,
    name   varbinary(255) NOT NULL,
    amount bigint NOT NULL,
    detail varbinary(255) NOT NULL DEFAULT '',
    PRIMARY KEY (kind, name)
) ENGINE = InnoDB;

-- Writers of an ordering key lock one of these 1,024 rows, which never change.
CREATE TABLE IF NOT EXISTS {{table_locks}} (
    bucket int NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

INSERT IGNORE INTO {{table_locks}} (bucket)
WITH RECURSIVE digit (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digit WHERE n < 31)
SELECT high.n * 32 + low.n FROM digit high, digit low;

INSERT IGNORE INTO {{table_control}} (kind, name, amount) VALUES ('version', '', 1);
