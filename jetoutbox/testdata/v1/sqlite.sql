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
(2, 205801170910720, 1798762200029400, 1798762200037377, -1, 0, -1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.035003Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, CAST('[{"N":2,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(3, 198537569710750, 1798762200029923, 1798769400037665, 0, 0, -1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.035058Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":3,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(4, 246015978842320, 1798762200030239, 1798769400037790, 0, 0, -1, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.035391Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":4,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(5, 212099052628623, 1798762200030802, 1798762200030808, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":5,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(6, 241921320373919, 1798762200031173, 1798762200031177, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":6,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(7, 226940259804581, 1798762200039308, 1798762200039382, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', CAST('{"n":1}' AS BLOB)),
(8, 226940259804581, 1798762200039308, 1798762200039382, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', CAST('not JSON' AS BLOB)),
(9, 173022949579496, 1798762200048367, 1798762200048373, 0, 2993518299940267090, 1798762275003669, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, CAST('[{"N":7,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(10, 161065917434566, 1798762200048937, 1798762200048941, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, CAST('[{"N":8,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(11, 247231966105647, 1798762200049364, 1798762200049379, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":9,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(12, 261268835195225, 1798762200049819, 1798762200049823, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, CAST('[{"N":10,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(13, 264725237172233, 1798762200050201, 1798769400050277, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":11,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(14, 259538134814470, 1798762200050687, 1798762200050690, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, CAST('[{"N":12,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000038503, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 239030462483643, 1798762200028832, 1798762200035088, 1798848600035088, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, CAST('[{"N":1,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_control (kind, name, amount) VALUES
('handler', 'slow', 1798762440003949),
('instance', 'v1', 1798765800033435),
('pause', 'paused', 1798762200039892),
('queue', 'slow', 1798762440003980),
('tick', 'hourly', 1798762200028598);
