package host

import (
	"cmp"
	"path/filepath"
)

// stateDir is shell text that sets $root to a host's state folder.
type stateDir string

func (t Target) stateDir() (stateDir, error) {
	var s source
	if t.local() {
		dir, err := filepath.Abs(t.LocalDir)
		s.set("root", dir)
		return stateDir(s.String()), err
	}
	s.flag("joined", t.HostKey != "")
	s.line("choose_root " + location(cmp.Or(t.StateDir, "~/.berth")))
	return stateDir(s.String()), nil
}
