package mysqldialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

// Open returns a pool of up to 32 connections. dsn is a mysql:// or mariadb://
// URL, or the driver's own form, user:password@tcp(host:3306)/database.
// parseTime and interpolateParams are on unless dsn sets them. Like sql.Open,
// it does not connect.
//
// On these connections, a transaction that the server has rolled back refuses
// further statements instead of running them in autocommit.
func Open(dsn string) (*sql.DB, error) {
	config, err := parseDSN(strings.TrimSpace(dsn))
	if err != nil {
		return nil, err
	}
	base, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("mysqldialect: %w", err)
	}
	return guard.ServerPool(guard.Connector{
		Base: base.Driver(),
		Dial: func(ctx context.Context) (driver.Conn, error) {
			c, err := base.Connect(ctx)
			if err != nil {
				return nil, err
			}
			conn, ok := c.(driverConn)
			if !ok {
				return nil, errors.Join(fmt.Errorf("mysqldialect: unexpected connection type %T", c), c.Close())
			}
			return guard.NewSession(&backend{driverConn: conn}, dialect{}.Classify), nil
		},
	}), nil
}
