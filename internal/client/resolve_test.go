package client

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/spec"
)

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

func noProgress(string, int64) io.WriteCloser { return discard{io.Discard} }

// resolve resolves a configuration that lies in ~/project, in a home folder that has those files.
func resolve(t *testing.T, text string, files map[string]string, args ...string) (*Submission, error) {
	t.Helper()
	home := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	config, _, err := spec.Parse("", []byte(text))
	require.NoError(t, err)
	env := map[string]string{"HOME": home, "TOKEN": "pa$$word", "EMPTY": ""}
	submission, err := Resolve(t.Context(), config, Local{
		Dir: filepath.Join(home, "project"), Args: args, Progress: noProgress,
		LookupEnv:   func(name string) (string, bool) { value, ok := env[name]; return value, ok },
		UploadLimit: func(context.Context) (int64, error) { return 1 << 10, nil },
	})
	if err == nil {
		t.Cleanup(submission.Close)
		require.NoError(t, submission.Config.CheckResolved())
	}
	return submission, err
}

func TestAPipelinePacksOnceAndGivesArgumentsToTheRunsThatTakeThem(t *testing.T) {
	configs, _, err := spec.ParseAll("", []byte(`{type: task, name: prep, files: [data], commands: [ls]}
---
{type: task, name: train, files: [data], commands: ['train ${{ run.args }}']}`))
	require.NoError(t, err)
	packings := 0
	local := Local{
		Dir: t.TempDir(), Args: []string{"fast"}, UploadLimit: func(context.Context) (int64, error) { return 1 << 10, nil },
		Progress: func(string, int64) io.WriteCloser { packings++; return discard{io.Discard} },
	}
	_, err = ResolveAll(t.Context(), configs, local)
	require.ErrorContains(t, err, "prep: files[0]: cannot send data")

	require.NoError(t, os.WriteFile(filepath.Join(local.Dir, "data"), nil, 0o600))
	all, err := ResolveAll(t.Context(), configs, local)
	require.NoError(t, err)
	for _, submission := range all {
		defer submission.Close()
		require.NoError(t, submission.Config.CheckResolved())
	}
	require.Equal(t, 1, packings)
	require.Equal(t, []string{"train fast"}, all[1].Config.Run.Commands)

	_, err = ResolveAll(t.Context(), configs[:1], local)
	require.ErrorContains(t, err, "no command takes them")
}

func TestResolveLeavesNothingForTheServerToOpen(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	submission, err := resolve(t, "type: task\ncommands: ['train ${{ run.args }}']\nenv: [TOKEN, EMPTY]\nrepos: [.]\nfiles: [~/.netrc, ../data]",
		map[string]string{"project/train.py": "pass", ".netrc": "x", "data/a": "a"}, "--name", "it's; ok")
	require.NoError(t, err)
	run := submission.Config.Run
	require.Equal(t, []string{`train --name 'it'\''s; ok'`}, run.Commands)
	require.Equal(t, map[string]string{"TOKEN": "pa$$word", "EMPTY": ""}, run.Env.Values())
	var hashes []string
	for _, archive := range submission.Archives {
		content, err := io.ReadAll(io.NewSectionReader(archive.file, 0, archive.Size))
		require.NoError(t, err)
		hashes = append(hashes, fmt.Sprintf("%x", sha256.Sum256(content)))
	}
	require.Equal(t, []string{run.Repos[0].Upload, run.Files[0].Upload, run.Files[1].Upload}, hashes)
	left, err := filepath.Glob(filepath.Join(scratch, "berth-*"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestARepoWithAURLIsLeftToTheHost(t *testing.T) {
	submission, err := resolve(t, "type: task\ncommands: [ls]\nrepos: [https://example.com/code.git]", nil)
	require.NoError(t, err)
	require.Empty(t, submission.Archives)
}

func TestResolveReportsEveryProblemAtOnce(t *testing.T) {
	_, err := resolve(t, "type: task\ncommands: [ls]\nenv: [UNSET]\nrepos: [train.py]\nfiles: [missing, data]",
		map[string]string{"project/train.py": "", "project/data/weights": strings.Repeat("x", 2<<10)})
	require.Regexp(t, `^env.UNSET: .*
repos\[0\]: cannot send train.py: a repo is a folder.*
files\[0\]: cannot send missing: .*/project/missing does not exist; a relative path starts from the configuration's folder
files\[1\]: cannot send data: it is 2KB, and the limit is 1KB. The largest parts:
 +2KB  weights
`, err)
}

func TestIdentityFileBecomesTheKey(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	open, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("passphrase"))
	require.NoError(t, err)
	authorized, err := ssh.NewPublicKey(public)
	require.NoError(t, err)
	files := map[string]string{
		".ssh/id": string(pem.EncodeToMemory(open)), ".ssh/locked": string(pem.EncodeToMemory(locked)),
		".ssh/id.pub": string(ssh.MarshalAuthorizedKey(authorized)),
	}
	const fleet = "type: fleet\nname: lab\nssh_config: {user: root, hosts: [gpu-1], identity_file: %s}"

	submission, err := resolve(t, fmt.Sprintf(fleet, "~/.ssh/id"), files)
	require.NoError(t, err)
	require.Equal(t, files[".ssh/id"], submission.Config.Fleet.Hosts()[0].SSHKey)
	for file, want := range map[string]string{
		"~/.ssh/locked": "has a passphrase", "~/.ssh/id.pub": "without .pub", "~/.ssh": "not a private key", "~/.ssh/none": "does not exist",
	} {
		_, err := resolve(t, fmt.Sprintf(fleet, file), files)
		require.ErrorContains(t, err, want)
	}
}
