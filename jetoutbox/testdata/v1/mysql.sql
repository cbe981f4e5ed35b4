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
    order_hash  bigint,
    unique_hash bigint,
    attempts    int NOT NULL DEFAULT 0,
    losses      int NOT NULL DEFAULT 0,
    crashes     int NOT NULL DEFAULT 0,
    name        varbinary(255) NOT NULL,
    queue       varbinary(255) NOT NULL,
    holder      binary(64) NOT NULL DEFAULT '',
    order_key   varbinary(512) NOT NULL DEFAULT '',
    unique_key  varbinary(512) NOT NULL DEFAULT '',
    last_error  blob,
    errors      blob,
    meta        blob,
    payload     mediumblob NOT NULL,
    KEY ready (state, name, run_at, id),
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

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, order_hash, unique_hash, attempts, losses, crashes, name, queue, holder, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 280391745449027, 1798762200285346, 1798762200325224, -1, 0, 0, NULL, NULL, 1, 0, 0, 'main', 'default', '', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.30717Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, '[{"N":2,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(3, 209484600654692, 1798762200288522, 1798769400329013, 0, 0, 0, NULL, NULL, 1, 0, 0, 'main', 'default', '', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.30719Z","attempt":1,"error":"try later"}]', NULL, '[{"N":3,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(4, 268726834709555, 1798762200289577, 1798769400354194, 0, 0, 0, 3799330469309113781, NULL, 1, 0, 0, 'main', 'default', '', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.313727Z","attempt":1,"error":"try later"}]', NULL, '[{"N":4,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(5, 147644500804293, 1798762200290602, 1798762200290830, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 'slow', 'slow', '', 'blocked', '', NULL, NULL, NULL, '[{"N":5,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(6, 234160686311739, 1798762200291235, 1798762200291517, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 'main', 'default', '', 'blocked', '', NULL, NULL, NULL, '[{"N":6,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(7, 243845897091331, 1798762200373581, 1798762200374065, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, '@orders', '@orders', '', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', '{"n":1}'),
(8, 243845897091331, 1798762200373581, 1798762200374065, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, '@orders', '@orders', '', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', 'not JSON'),
(9, 263160191061613, 1798762200398217, 1798762200399270, 0, 3496921034341472617, 1798762275080748, 6991545018380299719, NULL, 0, 0, 0, 'slow', 'slow', 'v1', 'held', '', NULL, NULL, NULL, '[{"N":7,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(10, 228658585013120, 1798762200408377, 1798762200408828, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 'main', 'default', '', 'held', '', NULL, NULL, NULL, '[{"N":8,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(11, 182929169643057, 1798762200410492, 1798762200410527, 0, 0, 0, NULL, NULL, 0, 0, 0, 'main', 'default', '', '', '', NULL, NULL, NULL, '[{"N":9,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(12, 209074093035817, 1798762200419984, 1798762200420390, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 'main', 'default', '', '', 'in use', NULL, NULL, NULL, '[{"N":10,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(13, 246890186832346, 1798762200429055, 1798769400436333, 0, 0, 0, NULL, NULL, 0, 0, 0, 'main', 'default', '', '', '', NULL, NULL, NULL, '[{"N":11,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(14, 163887488881578, 1798762200439914, 1798762200443303, 0, 0, 0, NULL, NULL, 0, 0, 0, 'paused', 'paused', '', '', '', NULL, NULL, NULL, '[{"N":12,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000366936, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 172116943022939, 1798762200278276, 1798762200314513, 1798848600314513, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, '[{"N":1,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_control (kind, name, amount) VALUES
('handler', 'slow', 1798762440065115),
('pause', 'paused', 1798762200379018),
('queue', 'slow', 1798762440066440),
('tick', 'hourly', 1798762200263890);
