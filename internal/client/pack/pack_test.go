package pack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func writeFiles(t require.TestingT, dir string, files map[string]string) string {
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

type unpacked struct {
	hash    string
	headers map[string]*tar.Header
	files   map[string]string
}

func unpack(t *testing.T, tree *Tree) unpacked {
	t.Helper()
	var archive bytes.Buffer
	hash, err := tree.Write(t.Context(), &archive, io.Discard)
	require.NoError(t, err)
	sum := sha256.Sum256(archive.Bytes())
	require.Equal(t, hex.EncodeToString(sum[:]), hash)
	zipped, err := gzip.NewReader(&archive)
	require.NoError(t, err)
	got := unpacked{hash, map[string]*tar.Header{}, map[string]string{}}
	for reader := tar.NewReader(zipped); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return got
		}
		require.NoError(t, err)
		require.Equal(t, "content", strings.Split(header.Name, "/")[0])
		got.headers[header.Name] = header
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(reader)
			require.NoError(t, err)
			got.files[strings.TrimPrefix(header.Name, "content/")] = string(content)
		}
	}
}

func scan(t *testing.T, root string) *Tree {
	t.Helper()
	tree, err := Scan(t.Context(), root)
	require.NoError(t, err)
	return tree
}

func TestAFileIsTheOnlyEntryAndAKeyStaysPrivate(t *testing.T) {
	key := filepath.Join(t.TempDir(), "id")
	require.NoError(t, os.WriteFile(key, []byte("private"), 0o600))
	got := unpack(t, scan(t, key))
	require.Equal(t, map[string]string{"content": "private"}, got.files)
	require.Len(t, got.headers, 1)
	require.EqualValues(t, 0o600, got.headers["content"].Mode)
}

func TestHashDependsOnContentAlone(t *testing.T) {
	files := map[string]string{"a.py": "a", "pkg/b.py": "b", "pkg/ü ñ.txt": "", strings.Repeat("long/", 40) + "c": "c"}
	first, second := writeFiles(t, t.TempDir(), files), writeFiles(t, t.TempDir(), files)
	changed := filepath.Join(second, "a.py")
	require.NoError(t, os.Chtimes(changed, time.Unix(5, 0), time.Unix(5, 0)))
	require.NoError(t, os.Chmod(changed, 0o660))
	want := unpack(t, scan(t, first))
	require.Equal(t, files, want.files)
	require.Equal(t, want.hash, unpack(t, scan(t, second)).hash)

	require.NoError(t, os.Chmod(changed, 0o700))
	got := unpack(t, scan(t, second))
	require.NotEqual(t, want.hash, got.hash)
	require.EqualValues(t, 0o755, got.headers["content/a.py"].Mode)
}

func TestLinksAreKeptAndPipesLeftOut(t *testing.T) {
	dir := writeFiles(t, t.TempDir(), map[string]string{"a": "a"})
	require.NoError(t, os.Symlink("a", filepath.Join(dir, "link")))
	require.NoError(t, os.Symlink(".", filepath.Join(dir, "loop")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "empty"), 0o755))
	tree := scan(t, filepath.Join(dir, "loop"))
	got := unpack(t, tree)
	require.Equal(t, map[string]string{"a": "a"}, got.files)
	require.Equal(t, "a", got.headers["content/link"].Linkname)
	require.Contains(t, got.headers, "content/empty/")
	require.Equal(t, []string{`left out "pipe", which is a socket, pipe or device`}, tree.Warnings)
}

func TestOwnIgnoreFilesOutrankGitignore(t *testing.T) {
	dir := writeFiles(t, t.TempDir(), map[string]string{
		".gitignore": ".*ignore\r\n*.bin\r\n", ".dstackignore": "docs/\nb.py\n", ".berthignore": "!small.bin\n!b.py\n",
		"a.py": "a", "b.py": "b", "big.bin": "", "small.bin": "s", "docs/x": "", "sub/.berthignore": "a.py", "sub/a.py": "",
	})
	require.Equal(t, map[string]string{"a.py": "a", "b.py": "b", "small.bin": "s"}, unpack(t, scan(t, dir)).files)
}

func TestAFolderWithNothingToSendIsWarnedOf(t *testing.T) {
	tree := scan(t, writeFiles(t, t.TempDir(), map[string]string{".gitignore": "*", "a": "a"}))
	require.Equal(t, []string{"it is empty, or ignore files name all that it holds"}, tree.Warnings)
}

func TestTooLargeNamesTheLargestParts(t *testing.T) {
	kb := strings.Repeat("x", 1024)
	tree := scan(t, writeFiles(t, t.TempDir(), map[string]string{
		"out/last/model.pt": strings.Repeat(kb, 30), "data/1": kb + kb, "data/2": kb, "train.py": "pass",
	}))
	require.NoError(t, tree.CheckSize(tree.Size))
	require.ErrorContains(t, tree.CheckSize(10<<10), "it is 33KB, and the limit is 10KB. The largest parts:\n"+
		"       30KB  out/last/model.pt\n        3KB  data/\n         4B  train.py\nName them in .berthignore")
}

func TestAFileThatShrinksIsAnError(t *testing.T) {
	dir := writeFiles(t, t.TempDir(), map[string]string{"log": "12345"})
	tree := scan(t, dir)
	writeFiles(t, dir, map[string]string{"log": "1"})
	_, err := tree.Write(t.Context(), io.Discard, io.Discard)
	require.ErrorContains(t, err, "log shrank")
}
