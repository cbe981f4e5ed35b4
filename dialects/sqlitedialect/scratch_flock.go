//go:build linux || darwin || freebsd || netbsd || openbsd

package sqlitedialect

import (
	"os"
	"syscall"
)

// lockDir locks dir unless it is locked already, in this process or another.
func lockDir(dir string) (unlock func() error, ok bool) {
	f, err := os.Open(dir)
	if err != nil {
		return nothingToUnlock, false
	}
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		f.Close()
		return nothingToUnlock, false
	}
	return f.Close, true
}
