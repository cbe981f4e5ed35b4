package sqlitedialect

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzADSNNamesItsFileAndKeepsPasswordsOutOfErrors(f *testing.F) {
	for _, seed := range []string{"", "shop.db", ":memory:", "file:", "sqlite:///a b", "file:%", "a?b", "a?b=%", "a#b", "mysql://", ";", "\x00", "\xff"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, name, tail string) {
		for _, dsn := range []string{name + "?_auth_pass=hunter2" + tail, name + "u:hunter2@db/" + tail} {
			if path, _, err := parseDSN(dsn); err != nil {
				require.NotContains(t, err.Error(), "hunter2", dsn)
			} else {
				require.NotContains(t, path, "\x00", "SQLite would open another file")
			}
		}
		want := "/data/" + name
		path, params, err := parseDSN("sqlite://" + (&url.URL{Path: want}).EscapedPath() + "?setting=" + url.QueryEscape(tail))
		if strings.Contains(name, "\x00") {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.Equal(t, want, path)
		require.Equal(t, url.Values{"setting": {tail}}, params)
	})
}
