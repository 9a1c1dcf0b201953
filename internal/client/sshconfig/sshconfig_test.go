package sshconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestSSHRunsTheCommandWordForWord(t *testing.T) {
	ssh, dir := testkit.Need(t, "ssh", "openssh-client"), t.TempDir()
	folder, config, seen := Folder(filepath.Join(dir, "my ssh")), filepath.Join(dir, "config"), filepath.Join(dir, "seen")
	words := []string{"a  b", "it's", `"$HOME"`, "100%h", "`id`;#", ""}
	command := append([]string{"sh", "-c", `printf '%s\n' "$@" >"$0"`, seen}, words...)
	require.NoError(t, folder.Write(Entry{Host: "bench", Command: command, HostKey: "ssh-ed25519 AAAA"}))
	_, err := folder.IncludeIn(config)
	require.NoError(t, err)
	out, err := exec.Command(ssh, "-F", config, "-G", "bench").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "proxycommand sh -c")
	require.Error(t, exec.Command(ssh, "-F", config, "bench").Run(), "the command is no SSH server")
	assert.Equal(t, strings.Join(words, "\n")+"\n", read(t, seen))
}

func TestTextThatWouldBecomeAnOptionIsRefused(t *testing.T) {
	folder := Folder(t.TempDir())
	for _, entry := range []Entry{
		{Host: "*"}, {Host: "a b"}, {Host: "../up"}, {Host: "a\nUser root"},
		{Host: "bench", Command: []string{"a\nUser root"}}, {Host: "bench", HostKey: "a\n* key"},
	} {
		assert.Error(t, folder.Write(entry), "%+v", entry)
	}
	assert.Error(t, (folder + `/a"b`).Write(Entry{Host: "bench"}))
}

func TestTheUsersFileGainsOneLine(t *testing.T) {
	dir := t.TempDir()
	folder, config, target := Folder(dir), filepath.Join(dir, "config"), filepath.Join(dir, "dotfile")
	const own = "Host gpu-1 Bench\n  User somebody"
	require.NoError(t, os.WriteFile(target, []byte(own), 0o400))
	require.NoError(t, os.Symlink(target, config))
	_, err := folder.IncludeIn(config)
	require.ErrorContains(t, err, "read-only")

	require.NoError(t, os.Chmod(target, 0o640))
	for _, want := range []bool{true, false} {
		added, err := folder.IncludeIn(config)
		require.NoError(t, err)
		assert.Equal(t, want, added)
	}
	assert.Equal(t, folder.IncludeLine()+"\n\n"+own, read(t, target))
	info, err := os.Stat(config)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	_, err = os.Readlink(config)
	require.NoError(t, err)
	assert.True(t, Names(config, "bench"))
	assert.False(t, Names(config, "somebody"))
}
