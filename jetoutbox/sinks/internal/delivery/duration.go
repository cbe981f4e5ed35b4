package delivery

import (
	"fmt"
	"time"
)

// CheckDuration refuses a setting that was written without its unit, as in
// Timeout: 15, with which nothing could be delivered. Zero means the default.
func CheckDuration(name string, d time.Duration) error {
	if d > 0 && d < time.Millisecond {
		return fmt.Errorf("%s is %v, and must be at least 1ms", name, d)
	}
	return nil
}
