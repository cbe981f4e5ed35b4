package poller

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	jet "github.com/go-jet/jet/v2/mysql"
)

// Each of these takes a schema, a table and a column. It selects whether the column
// is taken to be unique and, on MySQL, its index. It selects no row where the
// catalog cannot tell, as for a view.
//
// A column that the database numbers counts as unique. So does any of a partitioned
// table, whose unique indexes must include the partition key.
const (
	postgresCatalog = `SELECT a.attidentity <> ''
			OR EXISTS (SELECT 1 FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum)
			OR EXISTS (SELECT 1 FROM pg_attrdef d WHERE d.adrelid = c.oid AND d.adnum = a.attnum AND pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%'), ''
		FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
		WHERE c.oid = to_regclass(concat_ws('.', quote_ident(NULLIF($1::text, '')), quote_ident($2::text))) AND a.attname = $3::text
			AND c.relkind = 'r' AND NOT c.relhassubclass AND NOT c.relispartition`

	// The first index that begins with the column is wanted, a unique one if there is one.
	mysqlCatalog = `SELECT c.extra LIKE '%auto_increment%' OR t.create_options LIKE '%partitioned%' OR i.alone IS TRUE, COALESCE(i.name, '')
		FROM information_schema.tables t
		JOIN information_schema.columns c ON c.table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND c.table_name = ? AND c.column_name = ?
		LEFT JOIN (
			SELECT index_name AS name, MAX(non_unique) = 0 AND COUNT(*) = 1 AS alone, MAX(non_unique) AS shared FROM information_schema.statistics
			WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?
			GROUP BY index_name HAVING MAX(seq_in_index = 1 AND column_name = ?) = 1
		) i ON TRUE
		WHERE t.table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND t.table_name = ? AND t.table_type <> 'VIEW'
		ORDER BY i.alone DESC, i.shared, i.name <> 'PRIMARY' LIMIT 1`

	sqliteCatalog = `SELECT c.pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name, t.schema) WHERE pk > 1)
			OR EXISTS (SELECT 1 FROM pragma_index_list(t.name, t.schema) i WHERE i."unique"
				AND (SELECT count(*) = 1 AND min(cid) = c.cid FROM pragma_index_info(i.name, t.schema))), ''
		FROM pragma_table_list t, pragma_table_info(t.name, t.schema) c
		WHERE t.schema = COALESCE(NULLIF(?, ''), 'main') AND t.name = ? COLLATE NOCASE AND c.name = ? COLLATE NOCASE AND t.type = 'table'`
)

// checkID refuses a column that may name several rows, as a change to one would
// reach them all. It returns the index to force, if the database needs that.
func (d database) checkID(ctx context.Context, db *sql.DB, what string, t Table, id jet.Column) (index string, err error) {
	catalog, args := sqliteCatalog, []any{t.SchemaName(), t.TableName(), id.Name()}
	switch d.name {
	case "postgres":
		catalog = postgresCatalog
	case "mysql":
		catalog, args = mysqlCatalog, append(append(args, args...), args[:2]...)
	}
	var unique bool
	switch err := db.QueryRowContext(ctx, catalog, args...).Scan(&unique, &index); {
	case errors.Is(err, sql.ErrNoRows):
	case err != nil:
		return "", fmt.Errorf("reading the indexes of %s: %w", t.TableName(), err)
	case !unique:
		return "", fmt.Errorf("%s (%s) is not unique; give it a unique index of its own, or name another column", what, describe(id))
	case d.name == "mysql" && index == "":
		return "", fmt.Errorf("%s (%s) needs an index that begins with it", what, describe(id))
	}
	return index, nil
}
