package datadir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func open(t *testing.T, path string) *Dir {
	dir, err := Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	return dir
}

func mode(t *testing.T, path string) fs.FileMode {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

func TestAnOpenFolderIsClosedToOthersUnlessItIsEveryonesTemp(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.Chmod(path, 0o777|fs.ModeSticky))
	_, err := Open(t.Context(), path)
	require.ErrorContains(t, err, "a folder of its own")
	require.Equal(t, fs.FileMode(0o777), mode(t, path))

	require.NoError(t, os.Chmod(path, 0o755))
	open(t, path)
	require.Equal(t, fs.FileMode(0o700), mode(t, path))
}

func TestARefusedFolderIsLeftAsItWasAndUnlocked(t *testing.T) {
	path := t.TempDir()
	for format, want := range map[string]string{"2\n": "written by a newer Berth (format 2", "": "should hold a number"} {
		require.NoError(t, os.WriteFile(filepath.Join(path, "format"), []byte(format), 0o600))
		_, err := Open(t.Context(), path)
		require.ErrorContains(t, err, want)
		after, err := os.ReadFile(filepath.Join(path, "format"))
		require.NoError(t, err)
		require.Equal(t, format, string(after))
	}
}

func TestTheKeyIsGeneratedOnce(t *testing.T) {
	dir := open(t, filepath.Join(t.TempDir(), "new", "data"))
	first, err := dir.Key("")
	require.NoError(t, err)
	require.True(t, first.Generated)
	require.Equal(t, fs.FileMode(0o600), mode(t, first.Path))

	second, err := dir.Key("")
	require.NoError(t, err)
	require.Equal(t, Key{Bytes: first.Bytes, Path: first.Path}, second)

	require.NoError(t, os.Truncate(first.Path, 10))
	_, err = dir.Key("")
	require.ErrorContains(t, err, "is not an encryption key", "a damaged key is not replaced")
}

func TestANamedKeyMustExist(t *testing.T) {
	dir := open(t, t.TempDir())
	_, err := dir.Key(dir.Path("mine"))
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(dir.Path("mine"), []byte(strings.Repeat("61", 32)+"\r\n"), 0o600))
	key, err := dir.Key(dir.Path("mine"))
	require.NoError(t, err)
	require.Equal(t, strings.Repeat("a", 32), string(key.Bytes))
}
