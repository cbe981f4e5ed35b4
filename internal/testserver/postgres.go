package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

func preparePostgres(ctx context.Context, s *Server) ([]command, error) {
	s.DSN = "postgres://postgres@" + s.Addr + "/postgres?sslmode=disable"
	initdb := filepath.Join(filepath.Dir(s.program), "initdb")
	err := s.runOnce(ctx, initdb, "-D", s.path("data"), "--username=postgres", "--auth=trust",
		"--encoding=UTF8", "--locale=C", "--no-sync")
	args := []string{
		"-D", s.path("data"), "-p", s.port, "--listen_addresses=" + host,
		"--unix_socket_directories=", "--max_connections=" + maxConnections,
	}
	if !s.opts.Durable {
		args = append(args, "--fsync=off", "--synchronous_commit=off", "--full_page_writes=off")
	}
	// On macOS the server refuses to start without a valid locale.
	return []command{{program: s.program, args: args, env: []string{"LC_ALL=C"}}}, err
}

const pgBouncerConfig = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = users.txt
stats_users = %s
pool_mode = transaction
max_client_conn = 1000
server_idle_timeout = 5
`

func preparePgBouncer(_ context.Context, s *Server) ([]command, error) {
	u, err := url.Parse(s.opts.Upstream)
	if err != nil || u.Port() == "" || u.User == nil {
		return nil, errors.New("the PostgreSQL DSN must look like postgres://user@host:port/database")
	}
	config := fmt.Sprintf(pgBouncerConfig, u.Hostname(), u.Port(), host, s.port, u.User.Username())
	password, _ := u.User.Password()
	quote := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	users := quote(u.User.Username()) + " " + quote(password) + "\n"
	u.Host, u.RawQuery = s.Addr, "sslmode=disable"
	s.DSN = u.String()
	err = errors.Join(s.writeFile("pgbouncer.ini", config), s.writeFile("users.txt", users))
	return []command{{program: s.program, args: []string{"pgbouncer.ini"}}}, err
}
