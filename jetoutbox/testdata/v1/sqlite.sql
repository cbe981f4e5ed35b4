-- Schema version 1 with entries in every state. Later releases must finish it unchanged.
-- Times are microseconds since 1970. Lease columns are in no index.
CREATE TABLE `jetoutbox` (
    id          INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    nonce       INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    run_at      INTEGER NOT NULL,
    state       INTEGER NOT NULL DEFAULT 0,
    token       INTEGER NOT NULL DEFAULT 0,
    lease_until INTEGER NOT NULL DEFAULT 0,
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

CREATE INDEX `jetoutbox_ready` ON `jetoutbox` (name, run_at, id) WHERE state = 0;

CREATE INDEX `jetoutbox_aside` ON `jetoutbox` (state, name) WHERE state <> 0;

CREATE INDEX `jetoutbox_ordered` ON `jetoutbox` (order_hash, id) WHERE order_hash IS NOT NULL;

CREATE INDEX `jetoutbox_keyed` ON `jetoutbox` (unique_hash) WHERE unique_hash IS NOT NULL;

CREATE TABLE `jetoutbox_unique` (
    hash       INTEGER NOT NULL,
    retention  INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    name       TEXT NOT NULL,
    unique_key TEXT NOT NULL,
    PRIMARY KEY (hash, name, unique_key)
) WITHOUT ROWID;

CREATE INDEX `jetoutbox_unique_expiry` ON `jetoutbox_unique` (expires_at, hash);

CREATE TABLE `jetoutbox_archive` (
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

CREATE INDEX `jetoutbox_archive_expiry` ON `jetoutbox_archive` (expires_at);

CREATE TABLE `jetoutbox_control` (
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

INSERT INTO `jetoutbox_control` (kind, name, amount) VALUES ('version', '', 1);

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, order_hash, unique_hash, attempts, losses, crashes, holder, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 219770514890388, 1798762200007278, 1798762200014522, -1, 0, 0, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.012324Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, CAST('[{"N":2,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(3, 161369999590833, 1798762200007784, 1798769400014726, 0, 0, 0, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.012349Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":3,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(4, 247756314762143, 1798762200008145, 1798769400014866, 0, 0, 0, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.013407Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":4,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(5, 196793526228065, 1798762200008617, 1798762200008620, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":5,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(6, 207885591287989, 1798762200008965, 1798762200008968, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":6,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(7, 181577785244494, 1798762200016437, 1798762200016490, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', CAST('{"n":1}' AS BLOB)),
(8, 181577785244494, 1798762200016437, 1798762200016490, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', CAST('not JSON' AS BLOB)),
(9, 258556614001575, 1798762200025259, 1798762200025263, 0, 2434579538292904900, 1798762275003752, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, CAST('[{"N":7,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(10, 240239166579136, 1798762200025696, 1798762200025699, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, CAST('[{"N":8,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(11, 179461571220724, 1798762200026168, 1798762200026178, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":9,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(12, 153764778166136, 1798762200026529, 1798762200026532, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, CAST('[{"N":10,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(13, 202175358776899, 1798762200026900, 1798769400026971, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":11,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(14, 207580060826825, 1798762200027321, 1798762200027323, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, CAST('[{"N":12,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000015586, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 265961123554809, 1798762200006742, 1798762200012364, 1798848600012364, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, CAST('[{"N":1,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_control (kind, name, amount) VALUES
('handler', 'slow', 1798762440003227),
('instance', 'v1', 1798765800011053),
('pause', 'paused', 1798762200016886),
('queue', 'slow', 1798762440003237),
('tick', 'hourly', 1798762200006553);
