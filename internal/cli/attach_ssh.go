package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/client/sshconfig"
	"github.com/berth-run/berth/spec"
)

// editorLinks are what each editor's link starts with. The SSH host and a path follow.
var editorLinks = map[spec.IDE]struct{ title, prefix string }{
	spec.IDEVSCode:   {"VS Code", "vscode://vscode-remote/ssh-remote+"},
	spec.IDECursor:   {"Cursor", "cursor://vscode-remote/ssh-remote+"},
	spec.IDEWindsurf: {"Windsurf", "windsurf://vscode-remote/ssh-remote+"},
	spec.IDEZed:      {"Zed", "zed://ssh/"},
}

func (a *app) sshFolder() (sshconfig.Folder, error) {
	path, err := client.ConfigPath(a.getenv)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	return sshconfig.Folder(filepath.Join(filepath.Dir(path), "ssh")), err
}

// offerSSH writes the job's entries, and says how to use them.
func (at *attachment) offerSSH(run api.Run, job api.Job, link *client.Link) {
	if !at.wantsSSH {
		return
	}
	host, err := at.writeEntries(run, job, link.HostKey)
	if err != nil {
		at.warn(fmt.Sprintf("ssh has no entry for %s, but `berth exec %[1]s` opens a shell: %v", run.Name, err))
		return
	}
	at.notef("%s: for a shell, run: ssh %s", run.Name, host)
	if editor, ok := editorLinks[at.config.IDE]; ok {
		folder := url.URL{Path: workingFolder(link)}
		at.notef("%s: to open it in %s, follow: %s%s%s", run.Name, editor.title, editor.prefix, host, folder.EscapedPath())
	}
}

func workingFolder(link *client.Link) string {
	session, err := link.NewSession()
	if err != nil {
		return "/"
	}
	defer func() { _ = session.Close() }()
	folder, _ := session.Output("pwd") // without it, the editor opens the root
	return "/" + strings.TrimPrefix(strings.TrimSuffix(string(folder), "\n"), "/")
}

// writeEntries returns the job's full name, which no real host has. A dev environment keeps that entry, so
// that an editor can come back to it. The run's bare name is an entry only while attached.
func (at *attachment) writeEntries(run api.Run, job api.Job, key ssh.PublicKey) (host string, err error) {
	folder, err := at.sshFolder()
	if err != nil {
		return "", err
	}
	if at.getenv("HOME") == "" {
		return "", errors.New("HOME is not set")
	}
	name := run.Name + onlyIf(at.options.job.Replica > 0 || job.Rank > 0, fmt.Sprintf("-%d-%d", job.Rank, job.Replica))
	host = name + "." + run.Project + ".berth"
	entry := sshconfig.Entry{Host: host, HostKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))}
	if entry.Command, err = at.tunnelCommandLine(run, job, filepath.Dir(string(folder))); err != nil {
		return "", err
	}
	if err := folder.Write(entry); err != nil {
		return "", err
	}
	if at.config.Type != spec.TypeDevEnvironment {
		at.temporary = append(at.temporary, host)
	}
	config := filepath.Join(at.getenv("HOME"), ".ssh", "config")
	if entry.Host, entry.Process = name, os.Getpid(); !sshconfig.Names(config, name) && folder.Write(entry) == nil {
		at.temporary = append(at.temporary, name)
	}
	if added, err := folder.IncludeIn(config); err != nil {
		at.warn(fmt.Sprintf("%v; for ssh to find runs, make this the first line of %s:\n  %s", err, config, folder.IncludeLine()))
	} else if added {
		at.notef("Added to %s: %s", config, folder.IncludeLine())
	}
	at.checkTokenIsSaved()
	return host, nil
}

// tunnelCommandLine names everything but the token, since an editor does not have this shell's variables.
func (at *attachment) tunnelCommandLine(run api.Run, job api.Job, dataDir string) ([]string, error) {
	program, err := ownPath()
	line := []string{program, "tunnel", "--url", at.client.URL(), "--project", run.Project, run.Name}
	if job.Rank > 0 {
		line = append(line, "--job", strconv.Itoa(job.Rank))
	}
	if at.config.Type == spec.TypeService {
		line = append(line, "--replica", strconv.Itoa(job.Replica))
	}
	if at.getenv("BERTH_DATA_DIR") != "" {
		line = append([]string{"env", "BERTH_DATA_DIR=" + dataDir}, line...)
	}
	return line, err
}

// ownPath prefers the berth on PATH if that is this program: a package manager's link outlasts an upgrade.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if linked, err := exec.LookPath("berth"); err == nil && filepath.IsAbs(linked) {
		a, _ := os.Stat(self)
		b, _ := os.Stat(linked)
		if os.SameFile(a, b) {
			return linked, nil
		}
	}
	return self, nil
}

func (at *attachment) checkTokenIsSaved() {
	bare := &app{Process: Process{Environ: []string{
		"HOME=" + at.getenv("HOME"), "BERTH_DATA_DIR=" + at.getenv("BERTH_DATA_DIR"), "BERTH_URL=" + at.client.URL(),
	}}}
	if _, err := client.Locate(at.client.Project(), bare.getenv); err != nil {
		at.warn("ssh and editors get in only where BERTH_TOKEN is set; save the token with `berth project add` to lift that")
	}
}
