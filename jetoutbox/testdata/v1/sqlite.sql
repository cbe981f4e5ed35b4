-- Schema version 1 with entries in every state. Later releases must finish it unchanged.
-- Times are microseconds since 1970. Lease columns are in no index.
-- Every index ends with the id; naming it would keep SQLite from seeking by it.
CREATE TABLE `jetoutbox` (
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

CREATE INDEX `jetoutbox_ready` ON `jetoutbox` (name, run_at) WHERE state = 0;

CREATE INDEX `jetoutbox_aside` ON `jetoutbox` (state, name, run_at) WHERE state <> 0;

CREATE INDEX `jetoutbox_shelved` ON `jetoutbox` (name, shelf) WHERE shelf <> 0;

CREATE INDEX `jetoutbox_ordered` ON `jetoutbox` (order_hash) WHERE order_hash IS NOT NULL;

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
    detail TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

INSERT INTO `jetoutbox_control` (kind, name, amount) VALUES ('version', '', 1);

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, shelf, order_hash, unique_hash, attempts, losses, crashes, holder, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 190056895772839, 1798762200013411, 1798762200024522, -1, 0, 0, 1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.021077Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, CAST('[{"N":2,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(3, 174196122506424, 1798762200014156, 1798769400024817, 0, 0, 0, -1151122735206822159, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.021173Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":3,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(4, 210283770882888, 1798762200014672, 1798769400025049, 0, 0, 0, -1151122735206821927, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.021541Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":4,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(5, 196583633895766, 1798762200015335, 1798762200015341, 3799330469309113781, 0, 0, 1154720266806862317, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":5,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(6, 245873921514264, 1798762200015895, 1798762200015902, 3799330469309113781, 0, 0, 1154720266806862878, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":6,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(7, 206862310887278, 1798762200027168, 1798762200027299, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', CAST('{"n":1}' AS BLOB)),
(8, 206862310887278, 1798762200027168, 1798762200027299, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', CAST('not JSON' AS BLOB)),
(9, 273564196354721, 1798762200037053, 1798762200037063, 0, 3311747561003892259, 1798762275006325, 0, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, CAST('[{"N":7,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(10, 262945577792843, 1798762200038081, 1798762200038090, 0, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, CAST('[{"N":8,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(11, 238038622540321, 1798762200038913, 1798762200038920, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":9,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(12, 222795881317496, 1798762200039514, 1798762200039536, 0, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, CAST('[{"N":10,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(13, 264452349753869, 1798762200040205, 1798769400040401, 0, 0, 0, 1798769400040401, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":11,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(14, 141123634032863, 1798762200041165, 1798762200041170, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, CAST('[{"N":12,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000026097, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 151444104673014, 1798762200012337, 1798762200021205, 1798848600021205, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, CAST('[{"N":1,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_control (kind, name, amount, detail) VALUES
('block', '-1 255 154d40e15b86832a', 1798762230020731, ''),
('block', '-1 255 3694c661ee61e869', 1798762290007601, ''),
('handler', 'slow', 1798762440006032, 'slow'),
('instance', 'v1', 1798765800018928, ''),
('pause', 'paused', 1798762200027993, ''),
('tick', 'hourly', 1798762200011996, '');
