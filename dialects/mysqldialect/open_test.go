package mysqldialect

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPastedFormsBecomeDriverSettings(t *testing.T) {
	const defaults = "?interpolateParams=true&parseTime=true"
	for dsn, want := range map[string]string{
		"mysql://u:p%40%2F%3F@db/shop":                            "u:p@/?@tcp(db:3306)/shop" + defaults,
		"MariaDB://u@[::1]:3307/shop?parseTime=false":             "u@tcp([::1]:3307)/shop?interpolateParams=true",
		"mysql+pymysql://u@/shop?socket=/run/my.sock":             "u@unix(/run/my.sock)/shop" + defaults,
		"mysql://u@db/shop?ssl-mode=REQUIRED":                     "u@tcp(db:3306)/shop" + defaults + "&tls=skip-verify",
		"mysql://u@db/shop?sslmode=verify-full":                   "u@tcp(db:3306)/shop" + defaults + "&tls=true",
		"mysql://u@db/shop?ssl-mode=DISABLED":                     "u@tcp(db:3306)/shop" + defaults + "&tls=false",
		"mysql://u:p@tcp(db:1)/shop":                              "u:p@tcp(db:1)/shop" + defaults,
		"u:a://b?parseTime=@tcp(db)/shop?interpolateParams=false": "u:a://b?parseTime=@tcp(db:3306)/shop?parseTime=true",
		"u@tcp(db)/shop?charset=gbk":                              "u@tcp(db:3306)/shop?charset=gbk&parseTime=true",
	} {
		config, err := parseDSN(dsn)
		require.NoError(t, err, dsn)
		assert.Equal(t, want, config.FormatDSN())
	}
}

func TestABadDSNIsRefusedWithoutItsPassword(t *testing.T) {
	for _, dsn := range []string{
		"", "u:hunter2@db", "u:hunter2@db/shop", "u:hunter2/shop", "postgres://u:hunter2@db/shop", "mysql://u:hunter2@db:port/shop",
		"mysql://u:1/hunter2@db/shop", "mysql://u:1#hunter2@db/shop", "mysql://u:1?hunter2@db/shop", "mysql://u:hunter2@db/shop?ssl-mode=x",
		"mysql://u:hunter2@db/shop?parseTime=x", "u:hunter2@tcp(db)/shop?strict=true",
	} {
		_, err := Open(dsn)
		require.Error(t, err, dsn)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnEmptyDSNIsRefusedWithWhatToPass(t *testing.T) {
	for _, dsn := range []string{"", " \n"} {
		_, err := Open(dsn)
		require.ErrorContains(t, err, "the DSN is empty: pass mysql://")
	}
}
