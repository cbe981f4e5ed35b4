package testserver

import (
	"context"
	"errors"
)

func prepareRedis(_ context.Context, s *Server) ([]command, error) {
	s.DSN = "redis://" + s.Addr
	args := []string{"--bind", host, "--port", s.port, "--dir", s.dir, "--save", ""}
	if s.opts.Durable {
		args = append(args, "--appendonly", "yes", "--appendfsync", "always")
	}
	return []command{{program: s.program, args: args}}, nil
}

func prepareRabbitMQ(ctx context.Context, s *Server) ([]command, error) {
	s.DSN = "amqp://guest:guest@" + s.Addr + "/"
	epmdPort, epmdErr := freePort(ctx)
	distPort, distErr := freePort(ctx)
	env := []string{
		"HOME=" + s.dir,
		"ERL_EPMD_ADDRESS=" + host,
		"ERL_EPMD_PORT=" + epmdPort,
		"RABBITMQ_NODENAME=jetoutbox@localhost",
		"RABBITMQ_NODE_IP_ADDRESS=" + host,
		"RABBITMQ_NODE_PORT=" + s.port,
		"RABBITMQ_DIST_PORT=" + distPort,
		"RABBITMQ_CONF_ENV_FILE=" + s.path("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE=" + s.path("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + s.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.path("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE=" + s.path("data"),
		"RABBITMQ_LOG_BASE=" + s.dir,
		"RABBITMQ_LOGS=-",
		// Loopback only, and no busy waiting beside the tests.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		// The start script then becomes the server instead of forking it.
		"RUNNING_UNDER_SYSTEMD=true",
	}
	// Erlang would otherwise leave a port mapper of its own running for good.
	commands := []command{{program: "epmd", env: env}, {program: s.program, env: env}}
	return commands, errors.Join(epmdErr, distErr)
}
