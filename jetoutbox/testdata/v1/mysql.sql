-- Schema version 1 with entries in every state. Later releases must finish it unchanged.
-- Times are microseconds since 1970. Text is binary, because collations ignore
-- case, accents and trailing spaces. Lease columns have a fixed size and are in
-- no index, so that a claim rewrites a row in place. DDL commits as it goes, so
-- every statement can be repeated after a crash.
CREATE TABLE IF NOT EXISTS `jetoutbox` (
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

CREATE TABLE IF NOT EXISTS `jetoutbox_unique` (
    hash       bigint NOT NULL,
    retention  bigint NOT NULL,
    expires_at bigint NOT NULL,
    name       varbinary(255) NOT NULL,
    unique_key varbinary(512) NOT NULL,
    PRIMARY KEY (hash, name, unique_key),
    KEY expiry (expires_at, hash)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS `jetoutbox_archive` (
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

CREATE TABLE IF NOT EXISTS `jetoutbox_control` (
    kind   varbinary(16) NOT NULL,
    name   varbinary(255) NOT NULL,
    amount bigint NOT NULL,
    detail varbinary(255) NOT NULL DEFAULT '',
    PRIMARY KEY (kind, name)
) ENGINE = InnoDB;

-- Writers of an ordering key lock one of these 1,024 rows, which never change.
CREATE TABLE IF NOT EXISTS `jetoutbox_locks` (
    bucket int NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

INSERT IGNORE INTO `jetoutbox_locks` (bucket)
WITH RECURSIVE digit (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digit WHERE n < 31)
SELECT high.n * 32 + low.n FROM digit high, digit low;

INSERT IGNORE INTO `jetoutbox_control` (kind, name, amount) VALUES ('version', '', 1);

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, shelf, order_hash, unique_hash, attempts, losses, crashes, holder, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 259398571491707, 1798762200077340, 1798762200108634, -1, 0, 0, 1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.097993Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, '[{"N":2,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(3, 256918854040595, 1798762200078284, 1798769400109376, 0, 0, 0, -1151122735206737600, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.098027Z","attempt":1,"error":"try later"}]', NULL, '[{"N":3,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(4, 269747620473619, 1798762200078969, 1798769400110038, 0, 0, 0, -1151122735206736938, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.101512Z","attempt":1,"error":"try later"}]', NULL, '[{"N":4,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(5, 246821001612658, 1798762200080623, 1798762200081028, 3799330469309113781, 0, 0, 1154720266806928004, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, '[{"N":5,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(6, 231883562229514, 1798762200081711, 1798762200081985, 3799330469309113781, 0, 0, 1154720266806928961, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, '[{"N":6,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(7, 235874347918408, 1798762200116358, 1798762200117210, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', '{"n":1}'),
(8, 235874347918408, 1798762200116358, 1798762200117210, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', 'not JSON'),
(9, 143991593331182, 1798762200128335, 1798762200129125, 0, 1360446276432532155, 1798762275017819, 0, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, '[{"N":7,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(10, 237758966892209, 1798762200130005, 1798762200130359, 0, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, '[{"N":8,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(11, 253518254984479, 1798762200131096, 1798762200131174, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":9,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(12, 142838863657029, 1798762200132604, 1798762200132708, 0, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, '[{"N":10,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(13, 268285112887114, 1798762200133549, 1798769400133897, 0, 0, 0, 1798769400133897, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":11,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(14, 265865748631748, 1798762200134792, 1798762200134909, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, '[{"N":12,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000111790, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 226392906477562, 1798762200074640, 1798762200104744, 1798848600104744, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, '[{"N":1,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_control (kind, name, amount, detail) VALUES
('block', '-1 255 24543785b3e559f0', 1798762230103947, ''),
('handler', 'slow', 1798762440021263, 'slow'),
('instance', 'v1', 1798765800095541, ''),
('pause', 'paused', 1798762200120630, ''),
('tick', 'hourly', 1798762200072558, '');
