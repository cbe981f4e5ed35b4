//go:build !linux

package testserver

import "syscall"

// dieWithParent does nothing: the parent-death signal is Linux's.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}
