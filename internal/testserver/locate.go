package testserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// sharedTools stands in for .tools when root's checkout is closed to other users.
const sharedTools = "/var/cache/jetoutbox-tools"

// locate returns the server's executable, which it installs if it must.
func locate(ctx context.Context, r recipe, opts Options) (string, error) {
	if opts.Version == "" {
		program, err := find(ctx, r)
		if err == nil {
			return program, nil
		}
		if r.conda == "" {
			return "", fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	} else if r.conda == "" {
		return "", errors.New("a version can be chosen only for postgres, mysql and redis")
	}
	version := cmp.Or(opts.Version, r.condaVersion)
	if !regexp.MustCompile(`^(\d+(\.\d+)*)?$`).MatchString(version) {
		return "", fmt.Errorf("version %q is not like 18 or 8.4", version)
	}
	program, err := install(ctx, r, version, opts)
	if err != nil {
		return "", fmt.Errorf("%w: %s is missing, and installing it failed: %w", ErrUnavailable, r.program, err)
	}
	return program, nil
}

// find looks for an installed program.
func find(ctx context.Context, r recipe) (string, error) {
	var candidates []string
	for _, dir := range r.dirs {
		matches, _ := filepath.Glob(filepath.Join(dir, r.program)) // a bad pattern matches nothing
		slices.Reverse(matches)                                    // the newest version first
		candidates = append(candidates, matches...)
	}
	if path, err := exec.LookPath(r.program); err == nil {
		candidates = append(candidates, path)
	}
	for _, path := range candidates {
		if r.impostor == "" {
			return path, nil
		}
		version, err := exec.CommandContext(ctx, path, "--version").Output()
		if err == nil && !bytes.Contains(version, []byte(r.impostor)) {
			return path, nil
		}
	}
	if r.debian != "" {
		return "", fmt.Errorf("%s is not installed (Debian's package is %s)", r.program, r.debian)
	}
	return "", fmt.Errorf("%s is not installed", r.program)
}

// install takes a package from conda-forge once, however many processes ask.
func install(ctx context.Context, r recipe, version string, opts Options) (string, error) {
	tools, err := toolsDir(ctx, r)
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(tools, r.conda+"-"+cmp.Or(version, "latest"))
	lock, err := os.Create(prefix + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}

	program, complete := filepath.Join(prefix, "bin", r.program), filepath.Join(prefix, ".complete")
	if _, err := os.Stat(complete); err == nil {
		return program, nil
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", err
	}
	spec := strings.TrimSuffix(r.conda+"="+version, "=")
	if opts.Progress != nil {
		fmt.Fprintf(opts.Progress, "installing %s from conda-forge into %s\n", spec, prefix)
	}
	if err := os.RemoveAll(prefix); err != nil { // what an interrupted install left
		return "", err
	}
	out, err := exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", spec).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("micromamba: %w\n%s", err, out)
	}
	return program, os.WriteFile(complete, nil, 0o644)
}

func toolsDir(ctx context.Context, r recipe) (string, error) {
	// Asked by path, so that bench/, a module of its own, shares the folder.
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/jetoutbox/outbox").Output()
	if err != nil {
		return "", fmt.Errorf("find the module's folder (run this inside the checkout): %w", err)
	}
	root := strings.TrimSpace(string(out))
	dir := filepath.Join(root, ".tools")
	if r.refusesRoot && os.Geteuid() == 0 && !openToAll(root) {
		dir = sharedTools
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func openToAll(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o001 == 0 {
		return false
	}
	parent := filepath.Dir(dir)
	return parent == dir || openToAll(parent)
}
