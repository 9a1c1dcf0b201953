package sshtest

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// KillByEnv kills the processes whose environment has exactly this "NAME=value" entry, with their descendants, and waits for
// their end. The value must be unique to the caller, such as a temporary folder's path.
func KillByEnv(entry string) {
	needle := []byte("\x00" + entry + "\x00")
	// A process that is in the middle of an exec shows no environment, so one empty pass proves little.
	for empty, deadline := 0, time.Now().Add(30*time.Second); empty < 2 && time.Now().Before(deadline); {
		var found []int
		for _, pid := range processes() {
			env, _ := os.ReadFile(procFile(pid, "environ"))
			if bytes.Contains(append([]byte{0}, env...), needle) {
				found = append(found, pid)
			}
		}
		found = withDescendants(found)
		// Freeze all first, so that no supervisor lives to record the death of its job.
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range found {
				_ = syscall.Kill(pid, signal)
			}
		}
		if empty++; len(found) > 0 {
			empty = 0
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// withDescendants finds those that show no environment, such as a gang's sshd, which writes its title over it.
func withDescendants(pids []int) []int {
	if len(pids) == 0 {
		return nil
	}
	children := map[int][]int{}
	for _, pid := range processes() {
		_, parent := nameAndParent(pid)
		children[parent] = append(children[parent], pid)
	}
	for i := 0; i < len(pids); i++ {
		parent := pids[i]
		pids = append(pids, children[parent]...)
		delete(children, parent)
	}
	return pids
}

// nameAndParent is empty and 0 for a process that has gone.
func nameAndParent(pid int) (name string, parent int) {
	stat, _ := os.ReadFile(procFile(pid, "stat"))
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if fields := strings.Fields(string(stat[end+1:])); start >= 0 && end > start && len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
		return string(stat[start+1 : end]), parent
	}
	return "", 0
}

// killDaemon kills an sshd and the sshd processes under it, which hold its connections.
func killDaemon(pid int) {
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	for _, child := range processes() {
		if name, parent := nameAndParent(child); parent == pid && strings.HasPrefix(name, "sshd") {
			killDaemon(child)
		}
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
}

func processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func procFile(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }
