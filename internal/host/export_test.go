package host

// UseShell replaces /bin/sh. Call it before anything else.
func (h *Host) UseShell(path string) { h.shellPath = path }
