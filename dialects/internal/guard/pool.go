package guard

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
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

// Connector opens a dialect's connections.
type Connector struct {
	Base driver.Driver
	Dial func(context.Context) (driver.Conn, error)
	// Cleanup, if set, runs when the *sql.DB is closed.
	Cleanup func() error
}

var _ io.Closer = Connector{}

type ownDriver struct{ driver.Driver }

// Connect implements driver.Connector.
func (c Connector) Connect(ctx context.Context) (driver.Conn, error) { return c.Dial(ctx) }

// Driver implements driver.Connector.
func (c Connector) Driver() driver.Driver { return ownDriver{c.Base} }

// Close implements io.Closer.
func (c Connector) Close() error {
	if c.Cleanup == nil {
		return nil
	}
	return c.Cleanup()
}

// Owns reports whether db comes from a dialect's Open.
func Owns(db *sql.DB) bool {
	_, ok := db.Driver().(ownDriver)
	return ok
}
