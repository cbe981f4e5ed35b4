//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package sqlitedialect

func lockDir(string) (unlock func() error, ok bool) { return nothingToUnlock, false }
