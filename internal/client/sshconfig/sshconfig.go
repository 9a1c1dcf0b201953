// Package sshconfig gives runs entries in the user's SSH configuration. The entries are files in a folder of
// Berth's own; the user's file gains one Include line.
package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/renameio/v2"

	"github.com/berth-run/berth/internal/shellword"
)

// Folder holds the entries. It is an absolute path.
type Folder string

// Entry says how ssh reaches one job.
type Entry struct {
	// Host is the name that is given to ssh.
	Host string
	// Command is the program, with its arguments, that carries the connection.
	Command []string
	// HostKey is as in known_hosts, and the only key that ssh will accept.
	HostKey string
	// Process, if set, limits the entry to the life of that process, so that one which is left behind hides no real host.
	Process int
}

var hostName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

func (f Folder) path(host, extension string) string { return filepath.Join(string(f), host+extension) }

// check refuses a path that ssh would read as something else: it has no way to escape these in all of its versions.
func (f Folder) check() error {
	if strings.ContainsFunc(string(f), unicode.IsControl) || strings.ContainsAny(string(f), `"\%$*?[`) {
		return fmt.Errorf("ssh cannot be pointed to the folder %q; set BERTH_DATA_DIR to a plainer path", string(f))
	}
	return nil
}

// Write adds an entry, or replaces the one for its host.
func (f Folder) Write(e Entry) error {
	if err := f.check(); err != nil {
		return err
	}
	command := shellword.Command(e.Command...)
	if !hostName.MatchString(e.Host) || strings.ContainsFunc(command+e.HostKey, unicode.IsControl) {
		return fmt.Errorf("%q, reached by %q, cannot be written as an SSH entry", e.Host, command)
	}
	opening := "Host " + e.Host
	if e.Process != 0 {
		opening = fmt.Sprintf(`Match originalhost %s exec "kill -0 %d 2>/dev/null"`, e.Host, e.Process)
	}
	knownHosts := f.path(e.Host, ".known_hosts")
	lines := []string{
		"# Written by berth, which will overwrite it.\n" + opening,
		"ProxyCommand " + strings.ReplaceAll(command, "%", "%%"),
		"User berth",
		"HostKeyAlias " + e.Host,
		`UserKnownHostsFile "` + knownHosts + `"`,
		"HostKeyAlgorithms ssh-ed25519",
		"StrictHostKeyChecking yes",
		"CheckHostIP no",
		"UpdateHostKeys no",
		"ServerAliveInterval 30",
	}
	if err := replace(knownHosts, e.Host+" "+e.HostKey+"\n"); err != nil {
		return err
	}
	return replace(f.path(e.Host, ".conf"), strings.Join(lines, "\n  ")+"\n")
}

// Remove deletes a host's entry, if there is one.
func (f Folder) Remove(host string) {
	if hostName.MatchString(host) {
		_, _ = os.Remove(f.path(host, ".conf")), os.Remove(f.path(host, ".known_hosts"))
	}
}

// IncludeLine is what makes ssh read the entries.
func (f Folder) IncludeLine() string { return `Include "` + f.path("*", ".conf") + `"` }

// IncludeIn adds IncludeLine to a user's file if it is missing, and reports whether it was. It goes first,
// because after a Host line it would apply to that host alone.
func (f Folder) IncludeIn(config string) (added bool, err error) {
	if err := f.check(); err != nil {
		return false, err
	}
	text, err := os.ReadFile(config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	for line := range strings.Lines(string(text)) {
		if strings.TrimSpace(line) == f.IncludeLine() {
			return false, nil
		}
	}
	if _, err := os.Lstat(config); err == nil {
		if config, err = writableTarget(config); err != nil {
			return false, err
		}
	}
	return true, replace(config, f.IncludeLine()+"\n\n"+string(text))
}

// writableTarget follows a link, as into a repository of dotfiles, so that the link stays one.
func writableTarget(path string) (target string, err error) {
	if target, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Mode()&0o200 == 0 {
		return "", fmt.Errorf("%s is read-only", target)
	}
	return target, nil
}

// Names reports whether a user's file has a Host line with exactly that name.
func Names(config, host string) bool {
	text, _ := os.ReadFile(config) // a file that cannot be read names nothing
	for line := range strings.Lines(strings.ToLower(string(text))) {
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '=' || r == '"' })
		if len(words) > 1 && words[0] == "host" && slices.Contains(words[1:], host) {
			return true
		}
	}
	return false
}

// replace writes a file whole or not at all. One that exists keeps its mode.
func replace(path, content string) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(content), 0o600, renameio.WithTempDir(folder))
}
