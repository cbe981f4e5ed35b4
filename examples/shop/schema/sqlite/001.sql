CREATE TABLE IF NOT EXISTS orders (
    id       INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    customer TEXT NOT NULL,
    cents    INTEGER NOT NULL
);

-- order_id is deliberately not unique: an order invoiced twice would show.
CREATE TABLE IF NOT EXISTS invoices (
    id       INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    order_id INTEGER NOT NULL,
    cents    INTEGER NOT NULL
);
