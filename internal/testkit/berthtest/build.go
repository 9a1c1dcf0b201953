// Package berthtest runs the real berthd and berth, for black-box tests and benchmarks.
//
// A test calls Start and gets a Rig, whose methods fail the test. A program calls Build and Install,
// and gets an Installation, whose methods return errors. Two variables change what is run:
//
//	BERTH_TEST_BIN=DIR            use the binaries in DIR instead of building them
//	BERTH_TEST_DATABASE=postgres  give every Rig a PostgreSQL database instead of SQLite
package berthtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const module = "github.com/berth-run/berth"

// Binaries is a folder that holds berth and berthd.
type Binaries string

// Berth returns the client's path.
func (b Binaries) Berth() string { return filepath.Join(string(b), "berth") }

// Berthd returns the server's path.
func (b Binaries) Berthd() string { return filepath.Join(string(b), "berthd") }

// Build compiles both programs into dir. It passes no flag that changes the compiler's output, so
// that after `go test` has compiled the packages only the link is left.
func Build(dir string) (Binaries, error) {
	if prebuilt := os.Getenv("BERTH_TEST_BIN"); prebuilt != "" {
		if !filepath.IsAbs(prebuilt) {
			return "", fmt.Errorf("BERTH_TEST_BIN must be an absolute path, not %s", prebuilt)
		}
		return Binaries(prebuilt), nil
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", dir+string(filepath.Separator), module+"/cmd/berth", module+"/cmd/berthd")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build berth and berthd: %w\n%s", err, out)
	}
	return Binaries(dir), nil
}

// sourceDir returns the root of the repository, from any folder in it.
func sourceDir() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find the repository: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}
