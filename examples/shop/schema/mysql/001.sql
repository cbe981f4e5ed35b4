CREATE TABLE IF NOT EXISTS orders (
    id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    customer VARCHAR(200) NOT NULL,
    cents    BIGINT NOT NULL
);

-- order_id is deliberately not unique: an order invoiced twice would show.
CREATE TABLE IF NOT EXISTS invoices (
    id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    order_id BIGINT NOT NULL,
    cents    BIGINT NOT NULL
);
