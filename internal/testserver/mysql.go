package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func prepareMySQL(ctx context.Context, s *Server) ([]command, error) {
	err := errors.Join(
		s.runOnce(ctx, s.program, append(mysqlBaseArgs(s), "--initialize-insecure")...),
		s.writeFile("init.sql", "CREATE USER IF NOT EXISTS root@'"+host+"';\n"+
			"GRANT ALL ON *.* TO root@'"+host+"' WITH GRANT OPTION;\n"),
	)
	return mysqlCommands(s, "--mysqlx=OFF", "--init-file="+s.path("init.sql")), err
}

func prepareMariaDB(ctx context.Context, s *Server) ([]command, error) {
	installer, err := find(ctx, recipe{
		program: "mariadb-install-db",
		dirs:    []string{filepath.Join(filepath.Dir(s.program), "..", "bin")},
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// --force spares a look-up of this machine's name.
	err = s.runOnce(ctx, installer, append(mysqlBaseArgs(s),
		"--auth-root-authentication-method=normal", "--skip-test-db", "--force")...)
	extra := []string{"--character-set-server=utf8mb4"}
	if !s.opts.Durable {
		extra = append(extra, "--debug-no-sync")
	}
	return mysqlCommands(s, extra...), err
}

func mysqlBaseArgs(s *Server) []string {
	// Servers that share a tmpdir delete each other's files when they start.
	args := []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

func mysqlCommands(s *Server, extra ...string) []command {
	s.DSN = "root@tcp(" + s.Addr + ")/"
	args := append(mysqlBaseArgs(s), "--bind-address="+host, "--port="+s.port, "--socket="+s.path("sock"),
		"--skip-name-resolve", "--max-connections="+maxConnections)
	if !s.opts.Durable {
		args = append(args, "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0",
			"--innodb-doublewrite=0", "--innodb-flush-method=nosync")
	}
	return []command{{program: s.program, args: append(args, extra...)}}
}
