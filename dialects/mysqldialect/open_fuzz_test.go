package mysqldialect

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAPasswordIsKeptWholeAndOutOfErrors(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "?", "#", "%", "(", ")", "://", "@tcp(", "?tls=x", "?strict=true", "?ssl-mode=x", "\xff"} {
		f.Add(seed, seed, seed)
		f.Add(seed, "", "")
	}
	f.Fuzz(func(t *testing.T, before, after, tail string) {
		password := before + "hunter2" + after
		for _, dsn := range []string{
			"mysql://u:" + password + "@db/shop" + tail,
			"mysql://u:" + password + "@tcp(db)/shop" + tail,
			"u:" + password + "@tcp(db)/shop" + tail,
		} {
			if db, err := Open(dsn); err != nil {
				require.NotContains(t, err.Error(), "hunter2", dsn)
			} else {
				require.NoError(t, db.Close()) // it has not connected
			}
		}
		config, err := parseDSN("mysql://" + url.UserPassword("u", password).String() + "@db/shop")
		require.NoError(t, err)
		require.Equal(t, []string{"u", password, "db:3306", "shop"}, []string{config.User, config.Passwd, config.Addr, config.DBName})
	})
}
