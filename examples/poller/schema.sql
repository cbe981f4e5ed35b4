CREATE TABLE subscribers (
    id     INTEGER NOT NULL PRIMARY KEY,
    name   TEXT    NOT NULL,
    errors INTEGER NOT NULL DEFAULT 0,
    locked BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE messages (
    id            INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    subscriber_id INTEGER NOT NULL REFERENCES subscribers (id),
    body          TEXT    NOT NULL,
    state         TEXT    NOT NULL DEFAULT 'new',
    errors        INTEGER NOT NULL DEFAULT 0,
    locked        BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE INDEX messages_by_state ON messages (state, id);

CREATE TABLE sent_messages (
    id            INTEGER   NOT NULL PRIMARY KEY,
    subscriber_id INTEGER   NOT NULL,
    body          TEXT      NOT NULL,
    state         TEXT      NOT NULL,
    errors        INTEGER   NOT NULL,
    locked        BOOLEAN   NOT NULL,
    sent_at       TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
);

INSERT INTO subscribers (id, name) VALUES (1, 'billing'), (2, 'shipping');
