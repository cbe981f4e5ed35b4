package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

const logName = "server.log"

type command struct {
	program string
	args    []string
	env     []string
}

type process struct {
	cmd    *exec.Cmd
	crash  syscall.Signal
	exited chan struct{}
}

func (s *Server) spawn(c command) (*process, error) {
	log, err := os.OpenFile(s.path(logName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(c.program, c.args...), crash: s.recipe.crash, exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = s.dir, append(os.Environ(), c.env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: (*syscall.Credential)(s.account)}
	dieWithParent(p.cmd.SysProcAttr, p.crash)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// runOnce runs a set-up command to its end.
func (s *Server) runOnce(ctx context.Context, program string, args ...string) error {
	p, err := s.spawn(command{program: program, args: args})
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		p.kill()
		return ctx.Err()
	case <-p.exited:
	}
	if !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s: %s\n%s", program, p.cmd.ProcessState, s.logTail())
	}
	return nil
}

// kill ends the process and the group that it leads.
func (p *process) kill() {
	select {
	case <-p.exited: // its id may be another process's by now
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, p.crash)
		<-p.exited
	}
}

// account is the user that a server runs as.
type account syscall.Credential

func nobody() (*account, error) {
	u, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("this server refuses to run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	return &account{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (a *account) own(path string) error {
	if a == nil {
		return nil
	}
	return os.Chown(path, int(a.Uid), int(a.Gid))
}
