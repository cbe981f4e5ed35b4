// Package query describes the outbox's statements in terms that all databases share.
package query

// Dialect renders statements for one database.
type Dialect interface{}
