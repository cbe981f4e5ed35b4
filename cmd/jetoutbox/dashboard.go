package main

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/jetoutbox/dashboard"
)

func (a *app) dashboardCommand() *cobra.Command {
	var cfg dashboard.Config
	var address string
	cmd := &cobra.Command{
		Use:        "dashboard",
		SuggestFor: []string{"ui", "web"},
		Short:      "Serve the web dashboard on this machine",
		Long: `Serve the web dashboard until Ctrl-C. It prints a link with a random token,
which is the only way in and changes at each start.`,
		Example: "  jetoutbox dashboard --read-only",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			outbox, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			token := rand.Text()
			cfg.Auth, cfg.Logger = dashboard.Token(token), a.logger(slog.LevelInfo)
			page, err := dashboard.New(outbox, cfg)
			if err != nil {
				return err
			}
			listener, err := listen(address)
			if err != nil {
				return err
			}
			defer listener.Close()
			link := "http://" + a.reachable(listener.Addr()) + "/?token=" + token
			if err := a.report(map[string]string{"url": link}, "Open %s", link); err != nil {
				return err
			}
			return serve(cmd.Context(), listener, page)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&address, "listen", "127.0.0.1:9465", "`host:port` to serve on")
	flags.BoolVar(&cfg.ReadOnly, "read-only", false, "refuse every change")
	flags.BoolVar(&cfg.HideArguments, "hide-arguments", false, "leave out arguments and payloads")
	flags.StringVar(&cfg.Title, "title", "", "`text` that tells this outbox from others")
	return cmd
}

// reachable returns an address that a browser can open, and warns if other machines can too.
func (a *app) reachable(address net.Addr) string {
	host, port, _ := net.SplitHostPort(address.String()) // a TCP address always has both
	ip := net.ParseIP(host)
	if !ip.IsLoopback() {
		fmt.Fprintln(a.log, "Warning: other machines can reach this address, and the token travels unencrypted. Prefer an SSH tunnel.")
	}
	if ip.IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}
