package guard

import (
	"database/sql"
	"time"
)

// ServerPool opens a pool sized for a database server. It keeps as many idle
// connections as it may open, since reconnecting costs more than most transactions.
func ServerPool(c Connector) *sql.DB {
	const size = 32
	db := sql.OpenDB(c)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(5 * time.Minute)
	return db
}
