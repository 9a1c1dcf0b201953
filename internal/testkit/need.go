// Package testkit finds the real programs that tests run against.
package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// offPath lists folders where distributions put servers without adding them to PATH.
var offPath = []string{"/usr/sbin", "/sbin", "/usr/lib/postgresql/*/bin"}

// Need returns the path of a program, or gives up on the test and names the package to install.
func Need(t testing.TB, program, pkg string) string {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	for _, dir := range offPath {
		if found, _ := filepath.Glob(filepath.Join(dir, program)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Unavailable(t, program+" is missing: install "+pkg)
	return ""
}

// Unavailable skips the test, or fails it when CI=true so that CI cannot pass by skipping.
func Unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}
