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
    KEY shelved (name, shelf, id),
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
(2, 200317718033582, 1798762200045319, 1798762200061036, -1, 0, 0, 2, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.056442Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, '[{"N":2,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(3, 195589022691502, 1798762200045831, 1798769400061400, 0, 0, 0, -1798769400061400, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.05646Z","attempt":1,"error":"try later"}]', NULL, '[{"N":3,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(4, 271149750646281, 1798762200046164, 1798769400061756, 0, 0, 0, -1798769400061756, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.05775Z","attempt":1,"error":"try later"}]', NULL, '[{"N":4,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(5, 234774806635971, 1798762200046821, 1798762200046991, 3799330469309113781, 0, 0, 1, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, '[{"N":5,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(6, 266355466233720, 1798762200047321, 1798762200047566, 3799330469309113781, 0, 0, 1, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, '[{"N":6,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(7, 144102770346683, 1798762200064387, 1798762200064653, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', '{"n":1}'),
(8, 144102770346683, 1798762200064387, 1798762200064653, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', 'not JSON'),
(9, 170350975390417, 1798762200074058, 1798762200074284, 0, 626440979757294912, 1798762275010054, 0, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, '[{"N":7,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(10, 244387989532882, 1798762200074664, 1798762200074829, 0, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, '[{"N":8,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(11, 268826377647042, 1798762200075098, 1798762200075123, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":9,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(12, 259553961222329, 1798762200075611, 1798762200075636, 0, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, '[{"N":10,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(13, 240959869775471, 1798762200075902, 1798769400076004, 0, 0, 0, 1798769400076004, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":11,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(14, 190894116838303, 1798762200076385, 1798762200076412, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, '[{"N":12,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000062830, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 194591018926727, 1798762200043819, 1798762200059691, 1798848600059691, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, '[{"N":1,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_control (kind, name, amount, detail) VALUES
('block', '-1 255 20ed4c6c6c3a4652', 1798762290010550, ''),
('handler', 'slow', 1798762440009482, 'slow'),
('instance', 'v1', 1798765800055204, ''),
('pause', 'paused', 1798762200065397, ''),
('tick', 'hourly', 1798762200042779, '');
