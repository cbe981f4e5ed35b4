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

CREATE INDEX `jetoutbox_ready` ON `jetoutbox` (name, run_at, id) WHERE state = 0;

CREATE INDEX `jetoutbox_aside` ON `jetoutbox` (state, name, run_at) WHERE state <> 0;

CREATE INDEX `jetoutbox_shelved` ON `jetoutbox` (name, shelf, id) WHERE shelf <> 0;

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
    detail TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

INSERT INTO `jetoutbox_control` (kind, name, amount) VALUES ('version', '', 1);

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, shelf, order_hash, unique_hash, attempts, losses, crashes, holder, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 189594517974660, 1798762200010111, 1798762200020096, -1, 0, 0, 1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.016949Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, CAST('[{"N":2,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(3, 142876830849139, 1798762200010697, 1798769400020417, 0, 0, 0, -1151122735206826559, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.01699Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":3,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(4, 254108913863300, 1798762200011118, 1798769400020626, 0, 0, 0, -1151122735206826350, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.01747Z","attempt":1,"error":"try later"}]', NULL, CAST('[{"N":4,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(5, 167574397413711, 1798762200011714, 1798762200011718, 3799330469309113781, 0, 0, 1154720266806858694, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":5,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(6, 268855078459771, 1798762200012203, 1798762200012208, 3799330469309113781, 0, 0, 1154720266806859184, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, CAST('[{"N":6,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(7, 174936076047511, 1798762200023020, 1798762200023092, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', CAST('{"n":1}' AS BLOB)),
(8, 174936076047511, 1798762200023020, 1798762200023092, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', CAST('not JSON' AS BLOB)),
(9, 175214916196877, 1798762200032195, 1798762200032256, 0, 4582398408445794844, 1798762275005016, 0, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, CAST('[{"N":7,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(10, 266761045130313, 1798762200033215, 1798762200033279, 0, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, CAST('[{"N":8,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(11, 264539909650928, 1798762200033878, 1798762200033882, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":9,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(12, 243622015724292, 1798762200034531, 1798762200034536, 0, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, CAST('[{"N":10,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(13, 205789824261477, 1798762200035155, 1798769400035318, 0, 0, 0, 1798769400035318, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, CAST('[{"N":11,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB)),
(14, 232706976163184, 1798762200035873, 1798762200035876, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, CAST('[{"N":12,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000021805, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 201042558076375, 1798762200009399, 1798762200017013, 1798848600017013, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, CAST('[{"N":1,"Note":"O''Neil''s \"café\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]' AS BLOB));

INSERT INTO jetoutbox_control (kind, name, amount, detail) VALUES
('block', '-1 255 35ac7fa7b5f9785f', 1798762290005801, ''),
('block', '-1 255 e55528ca13235c7', 1798762230016676, ''),
('handler', 'slow', 1798762440004095, 'slow'),
('instance', 'v1', 1798765800015137, ''),
('pause', 'paused', 1798762200023779, ''),
('tick', 'hourly', 1798762200009109, '');
