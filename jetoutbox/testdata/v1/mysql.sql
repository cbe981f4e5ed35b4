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
(2, 279596922709938, 1798762200055140, 1798762200073221, -1, 0, 0, 1, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'no such customer', '[{"at":"2027-01-01T00:10:00.066453Z","attempt":1,"error":"no such customer","fatal":true}]', NULL, '[{"N":2,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(3, 256452010404528, 1798762200055670, 1798769400073729, 0, 0, 0, -1151122735206773247, NULL, NULL, 1, 0, 0, 0, 'main', 'default', '', '', 'try later', '[{"at":"2027-01-01T00:10:00.066479Z","attempt":1,"error":"try later"}]', NULL, '[{"N":3,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(4, 157332536389120, 1798762200056155, 1798769400074343, 0, 0, 0, -1151122735206772633, 3799330469309113781, NULL, 1, 0, 0, 0, 'main', 'default', 'blocked', '', 'try later', '[{"at":"2027-01-01T00:10:00.069108Z","attempt":1,"error":"try later"}]', NULL, '[{"N":4,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(5, 164137631459689, 1798762200056831, 1798762200057003, 3799330469309113781, 0, 0, 1154720266806903979, 3799330469309113781, NULL, 0, 0, 0, 0, 'slow', 'slow', 'blocked', '', NULL, NULL, NULL, '[{"N":5,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(6, 189639777464355, 1798762200057397, 1798762200057562, 3799330469309113781, 0, 0, 1154720266806904538, 3799330469309113781, NULL, 0, 0, 0, 0, 'main', 'default', 'blocked', '', NULL, NULL, NULL, '[{"N":6,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(7, 246423909873917, 1798762200077832, 1798762200078315, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"placed","aggregate":"7","headers":{"tenant":"a''b"}}', '{"n":1}'),
(8, 246423909873917, 1798762200077832, 1798762200078315, 0, 0, 0, 0, 7973070523607305145, NULL, 0, 0, 0, 0, '@orders', '@orders', 'é', '', NULL, NULL, '{"type":"paid","aggregate":"7"}', 'not JSON'),
(9, 155819201619467, 1798762200087965, 1798762200088406, 0, 4452047765990503555, 1798762275012610, 0, 6991545018380299719, NULL, 0, 0, 0, 503190346, 'slow', 'slow', 'held', '', NULL, NULL, NULL, '[{"N":7,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(10, 199520152830994, 1798762200088930, 1798762200089208, 0, 0, 0, 0, 6991545018380299719, NULL, 0, 0, 0, 0, 'main', 'default', 'held', '', NULL, NULL, NULL, '[{"N":8,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(11, 186473874632662, 1798762200089637, 1798762200089673, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":9,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(12, 142904875437196, 1798762200090416, 1798762200090454, 0, 0, 0, 0, NULL, 756223659433281179, 0, 0, 0, 0, 'main', 'default', '', 'in use', NULL, NULL, NULL, '[{"N":10,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(13, 178174916176458, 1798762200090808, 1798769400090983, 0, 0, 0, 1798769400090983, NULL, NULL, 0, 0, 0, 0, 'main', 'default', '', '', NULL, NULL, NULL, '[{"N":11,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]'),
(14, 239857926784045, 1798762200091412, 1798762200091443, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 'paused', 'paused', '', '', NULL, NULL, NULL, '[{"N":12,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_unique (hash, retention, expires_at, name, unique_key) VALUES
(756223659433281179, 604800000000, 9223372036854775807, 'main', 'in use'),
(6566636099439399684, 604800000000, 1799367000075639, 'main', 'retained');

INSERT INTO jetoutbox_archive (id, nonce, created_at, finished_at, expires_at, attempts, name, queue, order_key, unique_key, last_error, errors, meta, payload) VALUES
(1, 203456939922265, 1798762200053637, 1798762200071298, 1798848600071298, 1, 'main', 'default', '', 'retained', NULL, NULL, NULL, '[{"N":1,"Note":"O''Neil''s \\"café\\"","At":"2027-01-01T00:10:00Z","Raw":"AP8="}]');

INSERT INTO jetoutbox_control (kind, name, amount, detail) VALUES
('block', '-1 255 1ae4d629f07ee985', 1798762290013266, ''),
('handler', 'slow', 1798762440010260, 'slow'),
('instance', 'v1', 1798765800065013, ''),
('pause', 'paused', 1798762200081011, ''),
('tick', 'hourly', 1798762200052466, '');
