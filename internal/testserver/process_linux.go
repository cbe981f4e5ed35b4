package testserver

import "syscall"

// dieWithParent covers a parent that cannot clean up, such as a test that times out.
func dieWithParent(attr *syscall.SysProcAttr, s syscall.Signal) { attr.Pdeathsig = s }
