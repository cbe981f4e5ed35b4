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

INSERT INTO jetoutbox (id, nonce, created_at, run_at, state, token, lease_until, order_hash, unique_hash, attempts, losses, crashes, holder, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(2, 278939224381521, 1798762200059803, 1798762200079700, -1, 0, -1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.073086Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, '[{"N":2,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(3, 253238593370477, 1798762200060283, 1798769400080177, 0, 0, -1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.073131Z","attempt":1,"error":"try later"}]', NULL, '[{"N":3,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(4, 229884123792363, 1798762200060603, 1798769400080635, 0, 0, -1, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.074278Z","attempt":1,"error":"try later"}]', NULL, '[{"N":4,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(5, 205586827874851, 1798762200061214, 1798762200061359, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, '[{"N":5,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(6, 264029276522189, 1798762200061648, 1798762200061805, 3799330469309113781, 0, 0, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, '[{"N":6,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(7, 254379650889288, 1798762200083303, 1798762200083695, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', '{"n":1}'),
(8, 254379650889288, 1798762200083303, 1798762200083695, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', 'not JSON'),
(9, 170702902927594, 1798762200093548, 1798762200093840, 0, 3061964653065686220, 1798762275013402, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, '[{"N":7,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(10, 250807654920159, 1798762200094383, 1798762200094624, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, '[{"N":8,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(11, 186844151051116, 1798762200095114, 1798762200095181, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":9,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(12, 263603128749209, 1798762200095881, 1798762200095966, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, '[{"N":10,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(13, 200683230712163, 1798762200096368, 1798769400096510, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":11,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(14, 279918900371422, 1798762200096811, 1798762200096834, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, '[{"N":12,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000081957, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 241177643146469, 1798762200058612, 1798762200077753, 1798848600077753, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, '[{"N":1,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_control (kind, name, amount) VALUES
('instance', 'v1', 1798765800071750),
('pause', 'paused', 1798762200087827),
('tick', 'hourly', 1798762200057337);
