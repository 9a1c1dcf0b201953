//go:build !linux

package berthtest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
