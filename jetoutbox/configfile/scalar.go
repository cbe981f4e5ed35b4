package configfile

import (
	"errors"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// setScalar stores text in v. Its errors do not quote the text.
func setScalar(v reflect.Value, text string) error {
	if v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, ok := parseDuration(text)
		if !ok {
			return errors.New("want a duration with its unit, such as 250ms, 15s, 5m, 1h30m or 7d")
		}
		v.SetInt(int64(d))
	case v.CanInt():
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, v.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return errors.New("the number is too large")
		} else if err != nil {
			return errors.New("want a whole number, such as 2000")
		}
		v.SetInt(n)
	case v.CanFloat():
		x, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return errors.New("want a number, such as 0.8")
		}
		v.SetFloat(x)
	default:
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			v.SetBool(true)
		case "false", "no", "off", "0":
			v.SetBool(false)
		default:
			return errors.New("want true or false")
		}
	}
	return nil
}

var days = regexp.MustCompile(`^(\d{1,5})d`)

// parseDuration adds days, and spaces between the parts, to Go's form.
func parseDuration(text string) (time.Duration, bool) {
	text = days.ReplaceAllStringFunc(strings.ReplaceAll(text, " ", ""), func(match string) string {
		n, _ := strconv.Atoi(strings.TrimSuffix(match, "d")) // it is five digits at most
		return strconv.Itoa(24*n) + "h"
	})
	d, err := time.ParseDuration(text)
	return d, err == nil
}
