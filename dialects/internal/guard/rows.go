package guard

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
)

// Rows watches a result, and keeps the optional interfaces of the driver's own.
type Rows struct {
	driver.Rows
	// Closed, if set, is called after Close.
	Closed func()

	session *Session
	opaque  bool
	failure error // of an opaque statement, which is looked into once its rows are closed
}

func (r *Rows) observe(err error) error {
	switch {
	case err == nil || r.session == nil || errors.Is(err, io.EOF):
	case r.opaque:
		r.failure = cmp.Or(r.failure, err)
	default:
		r.session.observe(err, false)
	}
	return err
}

// Next implements driver.Rows.
func (r *Rows) Next(dest []driver.Value) error { return r.observe(r.Rows.Next(dest)) }

// Close implements driver.Rows.
func (r *Rows) Close() error {
	err := r.observe(r.Rows.Close())
	if r.opaque {
		r.session.observe(r.failure, true)
	}
	if r.Closed != nil {
		r.Closed()
	}
	return err
}

// HasNextResultSet implements driver.RowsNextResultSet.
func (r *Rows) HasNextResultSet() bool {
	sets, ok := r.Rows.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

// NextResultSet implements driver.RowsNextResultSet.
func (r *Rows) NextResultSet() error {
	if sets, ok := r.Rows.(driver.RowsNextResultSet); ok {
		return r.observe(sets.NextResultSet())
	}
	return io.EOF
}

// ColumnTypeScanType implements driver.RowsColumnTypeScanType.
func (r *Rows) ColumnTypeScanType(i int) reflect.Type {
	if c, ok := r.Rows.(driver.RowsColumnTypeScanType); ok {
		return c.ColumnTypeScanType(i)
	}
	return reflect.TypeFor[any]()
}

// ColumnTypeDatabaseTypeName implements driver.RowsColumnTypeDatabaseTypeName.
func (r *Rows) ColumnTypeDatabaseTypeName(i int) string {
	if c, ok := r.Rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return c.ColumnTypeDatabaseTypeName(i)
	}
	return ""
}

// ColumnTypeLength implements driver.RowsColumnTypeLength.
func (r *Rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if c, ok := r.Rows.(driver.RowsColumnTypeLength); ok {
		return c.ColumnTypeLength(i)
	}
	return 0, false
}

// ColumnTypeNullable implements driver.RowsColumnTypeNullable.
func (r *Rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	if c, ok := r.Rows.(driver.RowsColumnTypeNullable); ok {
		return c.ColumnTypeNullable(i)
	}
	return false, false
}

// ColumnTypePrecisionScale implements driver.RowsColumnTypePrecisionScale.
func (r *Rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	if c, ok := r.Rows.(driver.RowsColumnTypePrecisionScale); ok {
		return c.ColumnTypePrecisionScale(i)
	}
	return 0, 0, false
}
