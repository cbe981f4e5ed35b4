package pgdialect

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAPasswordIsKeptWholeAndOutOfErrors(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "?", "#", "%", " ", "'", `\`, "://", "=", ":x", "?sslmode=x", "\xff"} {
		f.Add(seed, seed, seed)
		f.Add(seed, "", "")
	}
	namesAFile := regexp.MustCompile(`file|cert|sslkey|service`)
	f.Fuzz(func(t *testing.T, before, after, tail string) {
		password := before + "hunter2" + after
		if namesAFile.MatchString(password + tail) {
			return // pgx would read it
		}
		for _, dsn := range []string{
			"postgres://u:" + password + "@db/shop" + tail,
			"postgresql+psycopg://db/shop?password=" + password + tail,
			"host=db password=" + password + " " + tail,
		} {
			if _, err := parseDSN(dsn); err != nil {
				require.NotContains(t, err.Error(), "hunter2", dsn)
			}
		}
		if !strings.Contains(password, "\x00") { // the protocol cannot carry one
			config, err := parseDSN("postgres://" + url.UserPassword("u", password).String() + "@db/shop")
			require.NoError(t, err)
			require.Equal(t, []string{"u", password, "db", "shop"}, []string{config.User, config.Password, config.Host, config.Database})
		}
	})
}
