package mysqldialect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// errDSN stands in for the parsers' errors, which quote parts of the DSN.
var errDSN = errors.New("mysqldialect: invalid DSN: want mysql://user:password@host:3306/database with special " +
	"characters percent-encoded, or user:password@tcp(host:3306)/database; check the port and the settings' values")

func parseDSN(dsn string) (*mysql.Config, error) {
	if dsn == "" {
		return nil, errors.New("mysqldialect: the DSN is empty: pass mysql://user:password@host:3306/database")
	}
	scheme, rest, isURL := strings.Cut(dsn, "://")
	if !isURL || strings.ContainsAny(scheme, ":@/") {
		return parseNative(dsn)
	}
	// SQLAlchemy's URLs name a driver after a plus sign.
	if scheme, _, _ = strings.Cut(strings.ToLower(scheme), "+"); scheme != "mysql" && scheme != "mariadb" {
		return nil, errors.New("mysqldialect: the URL must start with mysql:// or mariadb://")
	}
	if strings.Contains(rest, "@tcp(") || strings.Contains(rest, "@unix(") {
		return parseNative(rest) // as golang-migrate writes it
	}
	return parseURL(dsn)
}

func parseURL(dsn string) (*mysql.Config, error) {
	u, err := url.Parse(dsn)
	// An unescaped /, ? or # ends the host early, and puts the password where errors would quote it.
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") || u.Path == "" && strings.Contains(u.RawQuery, "@") {
		return nil, errDSN
	}
	params, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errDSN
	}
	network, address := "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	if params.Has("socket") {
		network, address = "unix", params.Get("socket")
		params.Del("socket")
	}
	if err := translateSSLMode(params); err != nil {
		return nil, err
	}
	// The driver does not unescape the commas of a charset list.
	config, err := parseNative(network + "(" + address + ")/?" + strings.ReplaceAll(params.Encode(), "%2C", ","))
	if err != nil {
		return nil, err
	}
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	return config, nil
}

// translateSSLMode turns the setting in hosting providers' URLs into the driver's.
func translateSSLMode(params url.Values) error {
	for _, name := range []string{"ssl-mode", "sslmode", "sslMode"} {
		if !params.Has(name) {
			continue
		}
		switch strings.ToLower(params.Get(name)) {
		case "disabled", "disable":
			params.Set("tls", "false")
		case "preferred", "prefer":
			params.Set("tls", "preferred")
		case "required", "require":
			params.Set("tls", "skip-verify") // as in the mysql client: encrypted, not verified
		case "verify_ca", "verify-ca", "verify_identity", "verify-full":
			params.Set("tls", "true")
		default:
			return fmt.Errorf("mysqldialect: %s must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", name)
		}
		params.Del(name)
	}
	return nil
}

func parseNative(dsn string) (config *mysql.Config, err error) {
	defer func() {
		if recover() != nil { // the driver panics on settings that it has dropped
			config, err = nil, errDSN
		}
	}()
	slash := strings.LastIndexByte(dsn, '/')
	if slash < 0 {
		return nil, errDSN
	}
	// The defaults go first, so that the DSN's own settings win.
	database, params, _ := strings.Cut(dsn[slash:], "?")
	prefix := dsn[:slash] + database + "?parseTime=true&"
	if config, err = mysql.ParseDSN(prefix + params); err != nil {
		return nil, errDSN
	}
	// Without an address, a password can be taken for the network, which dial errors quote.
	if strings.Contains(config.Net, ":") || strings.Contains(database, "@") {
		return nil, errDSN
	}
	// Escaping is unsafe in a few multibyte encodings. The driver checks only the collation.
	for _, charset := range []string{"big5", "cp932", "gb2312", "gbk", "gb18030", "sjis"} {
		if strings.Contains(strings.ToLower(params), charset) {
			return config, nil
		}
	}
	if !strings.Contains("&"+params, "&interpolateParams=") {
		config.InterpolateParams = true
	}
	return config, nil
}
