// Package openssh asks the user's own ssh how it would reach a machine, so that every rule of
// ~/.ssh/config counts as it does there.
package openssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"
)

// unset stands for a user or key that the configuration does not name. ssh would print its defaults instead.
const unset = "berth-unset"

// Config is one user's ~/.ssh/config. It must be closed.
type Config struct {
	home, localUser string
	// path is the user's file, and copied is that with a last rule that says unset. It is empty if there is no file.
	path, copied string
	answers      map[string]Host
}

// Destination is a machine as it would be written on ssh's command line.
type Destination struct {
	Name string
	User string
	Port int
	// arguments come before the name.
	arguments []string
}

// Host is how ssh would reach a destination.
type Host struct {
	Name     string // as asked for
	Hostname string
	Port     int
	User     string // empty if neither the destination nor the configuration has one
	// IdentityFiles and CertificateFiles are those that the configuration names.
	IdentityFiles, CertificateFiles []string
	// Jump is the last machine on the way, if there is any.
	Jump *Destination
	// ProxyCommand is set if ssh would run one that is not a jump through another ssh.
	ProxyCommand string
}

// Open reads the configuration of a home folder. Without one, every destination is what it says.
func Open(home, localUser string) (*Config, error) {
	c := &Config{home: home, localUser: localUser, path: filepath.Join(home, ".ssh", "config"), answers: map[string]Host{}}
	text, err := os.ReadFile(c.path)
	if home == "" || errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "berth-ssh-config-")
	if err != nil {
		return nil, err
	}
	c.copied = file.Name()
	_, err = fmt.Fprintf(file, "%s\nMatch all\nUser %[2]s\nIdentityFile %[2]s\n", text, unset)
	if err = errors.Join(err, file.Close()); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close deletes what Open wrote.
func (c *Config) Close() {
	if c.copied != "" {
		_ = os.Remove(c.copied) // it is a temporary file
	}
}

// DefaultIdentityFiles are the keys that ssh tries where the configuration names none, except those on hardware.
func (c *Config) DefaultIdentityFiles() []string {
	if c.home == "" {
		return nil
	}
	var files []string
	for _, name := range []string{"id_rsa", "id_ecdsa", "id_ed25519"} {
		files = append(files, filepath.Join(c.home, ".ssh", name))
	}
	return files
}

// Lookup runs `ssh -G`, which connects to nothing.
func (c *Config) Lookup(ctx context.Context, d Destination) (Host, error) {
	if c.copied == "" {
		return Host{Name: d.Name, Hostname: d.Name, Port: cmp.Or(d.Port, 22), User: d.User}, nil
	}
	arguments := append([]string{"-G", "-F", c.copied}, d.arguments...)
	if d.User != "" {
		arguments = append(arguments, "-l", d.User)
	}
	if d.Port != 0 {
		arguments = append(arguments, "-p", strconv.Itoa(d.Port))
	}
	if d.Name != "" {
		arguments = append(arguments, "--", d.Name)
	}
	question := strings.Join(arguments, "\x00")
	if h, ok := c.answers[question]; ok {
		return h, nil
	}
	cmd := exec.CommandContext(ctx, "ssh", arguments...)
	cmd.Env = append(os.Environ(), "HOME="+c.home)
	output, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		stderr := strings.Join(strings.Fields(string(failed.Stderr)), " ")
		return Host{}, fmt.Errorf("ssh cannot use %s: %s", c.path, strings.ReplaceAll(stderr, c.copied, c.path))
	} else if err != nil {
		return Host{}, fmt.Errorf("ssh is needed to read %s: %w", c.path, err)
	}
	h, err := c.parse(d.Name, string(output))
	if err == nil {
		c.answers[question] = h
	}
	return h, err
}

func (c *Config) parse(name, output string) (Host, error) {
	values := map[string][]string{}
	for line := range strings.Lines(output) {
		if key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " "); value != unset {
			values[key] = append(values[key], value)
		}
	}
	one := func(key string) string { return strings.Join(values[key], "") }
	h := Host{Name: cmp.Or(name, one("host"), one("hostname")), Hostname: one("hostname"), User: one("user")}
	h.Port, _ = strconv.Atoi(one("port")) // ssh has checked it

	// ssh prints these before it expands them.
	tokens := strings.NewReplacer("%%", "%", "%d", c.home, "%h", h.Hostname, "%n", h.Name, "%p", one("port"),
		"%r", cmp.Or(h.User, c.localUser), "%u", c.localUser, "${HOME}", c.home)
	for _, file := range values["identityfile"] {
		h.IdentityFiles = append(h.IdentityFiles, tokens.Replace(file))
	}
	for _, file := range values["certificatefile"] {
		h.CertificateFiles = append(h.CertificateFiles, tokens.Replace(file))
	}
	if command := one("proxycommand"); command != "" {
		if h.Jump = jumpOfCommand(tokens.Replace(command)); h.Jump == nil {
			h.ProxyCommand = command
		}
	}
	var err error
	if jumps := one("proxyjump"); jumps != "" {
		h.Jump, err = lastJump(tokens.Replace(jumps))
	}
	return h, err
}

// lastJump reads a list of [user@]host[:port]. The last is reached through the others.
func lastJump(list string) (*Destination, error) {
	var d Destination
	if comma := strings.LastIndex(list, ","); comma >= 0 {
		d.arguments, list = []string{"-J", list[:comma]}, list[comma+1:]
	}
	d.Name = strings.TrimPrefix(list, "ssh://")
	if at := strings.LastIndex(d.Name, "@"); at >= 0 {
		d.User, d.Name = d.Name[:at], d.Name[at+1:]
	}
	if name, port, err := net.SplitHostPort(d.Name); err == nil {
		if d.Port, err = strconv.Atoi(port); err != nil {
			return nil, fmt.Errorf("ProxyJump %s has no port number", list)
		}
		d.Name = name
	}
	d.Name = strings.Trim(d.Name, "[]")
	return &d, nil
}

// jumpOfCommand recognises the older ways to write a jump: `ssh -W %h:%p JUMP` and `ssh JUMP nc %h %p`.
func jumpOfCommand(command string) *Destination {
	words, err := shlex.Split(strings.TrimPrefix(command, "exec "))
	forwards := func(word string) bool {
		return word == "nc" || strings.HasPrefix(word, "-") && strings.HasSuffix(word, "W")
	}
	if err != nil || len(words) == 0 || filepath.Base(words[0]) != "ssh" || !slices.ContainsFunc(words, forwards) {
		return nil
	}
	return &Destination{arguments: words[1:]}
}
