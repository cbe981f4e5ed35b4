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
    name        TEXT NOT NULL,
    queue       TEXT NOT NULL,
    holder      TEXT NOT NULL DEFAULT '',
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

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, order_hash, unique_hash, attempts, losses, crashes, name, queue, holder, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 250487790418432, 1798762200103112, 1798762200202704, -1, 0, 0, NULL, NULL, 1, 0, 0, 'main', 'default', '', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.189652Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, CAST('[{"N":2,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(3, 255699091860078, 1798762200119422, 1798769400202913, 0, 0, 0, NULL, NULL, 1, 0, 0, 'main', 'default', '', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.189698Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":3,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(4, 256295993064857, 1798762200127674, 1798769400203058, 0, 0, 0, 3799330469309113781, NULL, 1, 0, 0, 'main', 'default', '', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.193384Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":4,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(5, 173678522825880, 1798762200135854, 1798762200135863, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 'slow', 'slow', '', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":5,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(6, 236880910799204, 1798762200136420, 1798762200136424, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 'main', 'default', '', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":6,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(7, 178409190396976, 1798762200220454, 1798762200220560, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, '@orders', '@orders', '', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', CAST('{"n":1}' AS BLOB)),
(8, 178409190396976, 1798762200220454, 1798762200220560, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, '@orders', '@orders', '', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', CAST('not JSON' AS BLOB)),
(9, 269773556748546, 1798762200239438, 1798762200239518, 0, 1464381157632403891, 1798762275026013, 6991545018380299719, NULL, 0, 0, 0, 'slow', 'slow', 'v1', 'held', '', NULL, NULL, NULL, CAST('[{"N":7,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(10, 243326330393700, 1798762200240469, 1798762200240494, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 'main', 'default', '', 'held', '', NULL, NULL, NULL, CAST('[{"N":8,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(11, 175405378957707, 1798762200250404, 1798762200250411, 0, 0, 0, NULL, NULL, 0, 0, 0, 'main', 'default', '', '', '', NULL, NULL, NULL, CAST('[{"N":9,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(12, 205720326538540, 1798762200253752, 1798762200253757, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 'main', 'default', '', '', 'in use', NULL, NULL, NULL, CAST('[{"N":10,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(13, 260454864324920, 1798762200255999, 1798769400256110, 0, 0, 0, NULL, NULL, 0, 0, 0, 'main', 'default', '', '', '', NULL, NULL, NULL, CAST('[{"N":11,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(14, 145740415842307, 1798762200258985, 1798762200259001, 0, 0, 0, NULL, NULL, 0, 0, 0, 'paused', 'paused', '', '', '', NULL, NULL, NULL, CAST('[{"N":12,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000209436, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 266901512911998, 1798762200087224, 1798762200189723, 1798848600189723, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, CAST('[{"N":1,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_control (kind, name, amount) VALUES
('handler', 'slow', 1798762440020397),
('pause', 'paused', 1798762200227313),
('queue', 'slow', 1798762440020421),
('tick', 'hourly', 1798762200087003);
