package testserver

import (
	"context"
	"fmt"
	"syscall"
)

// recipe is what differs between kinds of server.
type recipe struct {
	program string
	// dirs are patterns for where packages put the program. They are searched before PATH.
	dirs []string
	// impostor is in the --version of another product with the same program name.
	impostor string
	// debian and conda name the packages, and condaVersion is the default version.
	debian, conda, condaVersion string

	refusesRoot bool
	crash       syscall.Signal
	// prepare makes the server's files, sets its DSN and returns what to run, the server last.
	prepare func(context.Context, *Server) ([]command, error)
	probe   func(context.Context, *Server) error
}

func recipeFor(kind Kind) (recipe, error) {
	sbin := []string{"/usr/sbin"}
	switch kind {
	case Postgres:
		return recipe{
			program: "postgres", dirs: []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin"},
			debian: "postgresql", conda: "postgresql", condaVersion: "18",
			// SIGQUIT is a crash too, but unlike SIGKILL it takes the backends along.
			refusesRoot: true, crash: syscall.SIGQUIT, prepare: preparePostgres, probe: probeSQL("pgx"),
		}, nil
	case PgBouncer:
		return recipe{
			program: "pgbouncer", dirs: sbin, debian: "pgbouncer",
			refusesRoot: true, crash: syscall.SIGKILL, prepare: preparePgBouncer, probe: probeSQL("pgx"),
		}, nil
	case MySQL:
		return recipe{
			program: "mysqld", dirs: sbin, impostor: "MariaDB", conda: "mysql-server", condaVersion: "9.6",
			crash: syscall.SIGKILL, prepare: prepareMySQL, probe: probeSQL("mysql"),
		}, nil
	case MariaDB:
		return recipe{
			program: "mariadbd", dirs: sbin, debian: "mariadb-server",
			crash: syscall.SIGKILL, prepare: prepareMariaDB, probe: probeSQL("mysql"),
		}, nil
	case Redis:
		return recipe{
			program: "redis-server", debian: "redis-server", conda: "redis-server",
			crash: syscall.SIGKILL, prepare: prepareRedis, probe: probeReply("PING\r\n", "+PONG"),
		}, nil
	case RabbitMQ:
		return recipe{
			// Debian's /usr/sbin/rabbitmq-server is a wrapper for the system's own instance.
			program: "rabbitmq-server", dirs: []string{"/usr/lib/rabbitmq/bin"}, debian: "rabbitmq-server",
			// A broker answers the protocol header with a method frame on channel 0.
			crash: syscall.SIGKILL, prepare: prepareRabbitMQ, probe: probeReply("AMQP\x00\x00\x09\x01", "\x01\x00\x00"),
		}, nil
	}
	return recipe{}, fmt.Errorf("unknown server %q: use one of %v", kind, Kinds())
}
