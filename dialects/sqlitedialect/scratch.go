package sqlitedialect

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const scratchPrefix = "jetoutbox-memory-"

// newScratch makes the directory of a ":memory:" database. It stays locked until
// remove is called or the process ends, which tells others that it is in use.
func newScratch() (dir string, remove func() error, err error) {
	removeAbandoned()
	if dir, err = os.MkdirTemp("", scratchPrefix); err != nil {
		return "", nil, err
	}
	unlock, _ := lockDir(dir) // where there are no locks, nobody else gets one either
	return dir, func() error { return errors.Join(os.RemoveAll(dir), unlock()) }, nil
}

// removeAbandoned removes what processes left that never closed their pools.
// What it cannot remove is another user's, or is tried again the next time.
func removeAbandoned() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		// The maker of a new one may not have locked it yet.
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(os.TempDir(), entry.Name())
		if unlock, ok := lockDir(dir); ok {
			_ = errors.Join(os.RemoveAll(dir), unlock())
		}
	}
}

func nothingToUnlock() error { return nil }
