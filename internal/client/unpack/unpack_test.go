package unpack

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(content))}, content}
}

func link(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Name: name, Typeflag: kind, Linkname: target}}
}

func archive(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, e := range entries {
		require.NoError(t, w.WriteHeader(&e.Header))
		_, err := w.Write([]byte(e.content))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return data.Bytes()
}

// contents gives each file's text and each link's target.
func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, dir+"/")
		if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
			return nil
		}
		text, err := os.ReadFile(path)
		found[name] = string(text)
		return err
	}))
	return found
}

func TestFilesKeepTheirPathsAndExecuteBit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	program := file("./bin/run", "#!/bin/sh")
	program.Mode = 0o4755
	got, err := Into(dir, bytes.NewReader(archive(t,
		entry{Header: tar.Header{Name: "./", Typeflag: tar.TypeDir}}, program, file("a/b/-$(x)\n\x1b", "odd"), file("a/empty", ""),
		link(tar.TypeSymlink, "a/latest", "../bin/run"), link(tar.TypeLink, "again", "./bin/run"),
		entry{Header: tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}})))
	require.NoError(t, err)
	require.Equal(t, Summary{Files: 5, Bytes: 21, Warnings: []string{`left out "pipe", which is a pipe or device`}}, got)
	require.Equal(t, map[string]string{
		"bin/run": "#!/bin/sh", "a/b/-$(x)\n\x1b": "odd", "a/empty": "", "a/latest": "-> ../bin/run", "again": "#!/bin/sh",
	}, contents(t, dir))
	for name, want := range map[string]fs.FileMode{"bin/run": 0o100, "a/empty": 0} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, want, info.Mode()&(0o100|fs.ModeSetuid), name)
	}
}

func TestNothingIsWrittenOutsideOrThroughALink(t *testing.T) {
	for name, c := range map[string]struct {
		entries []entry
		want    string
	}{
		"a path upwards":        {[]entry{file("a/../../outside/kept", "changed")}, "leaves the folder"},
		"an absolute path":      {[]entry{file("/outside/kept", "changed")}, "leaves the folder"},
		"the user's link":       {[]entry{file("away/kept", "changed")}, `"away" is a link`},
		"the archive's link":    {[]entry{link(tar.TypeSymlink, "here", "own"), file("here/kept", "changed")}, `"here" is a link`},
		"a hard link upwards":   {[]entry{link(tar.TypeLink, "copy", "../outside/kept")}, "escapes"},
		"a file over a folder":  {[]entry{file("own", "changed")}, "a folder of that name is in the way"},
		"a folder under a file": {[]entry{file("own/kept/more", "changed")}, `"own/kept" is a file`},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			for _, folder := range []string{"outside", "dir/own"} {
				require.NoError(t, os.MkdirAll(filepath.Join(top, folder), 0o755))
				require.NoError(t, os.WriteFile(filepath.Join(top, folder, "kept"), []byte("mine"), 0o600))
			}
			require.NoError(t, os.Symlink("../outside", filepath.Join(top, "dir/away")))
			_, err := Into(filepath.Join(top, "dir"), bytes.NewReader(archive(t, c.entries...)))
			require.ErrorContains(t, err, c.want)
			after := contents(t, top)
			delete(after, "dir/here")
			require.Equal(t, map[string]string{"outside/kept": "mine", "dir/own/kept": "mine", "dir/away": "-> ../outside"}, after)
		})
	}
}

func TestALinkIsReplacedAndNoneLeadsOutside(t *testing.T) {
	dir := t.TempDir()
	got, err := Into(dir, bytes.NewReader(archive(t,
		file("first", "kept"), link(tar.TypeSymlink, "second", "first"), file("second", "new"),
		link(tar.TypeSymlink, "root", "/"), link(tar.TypeSymlink, "a/up", "../.."),
		link(tar.TypeSymlink, "self", "."), link(tar.TypeSymlink, "chained", "self/.."))))
	require.NoError(t, err)
	require.Len(t, got.Warnings, 2)
	require.Equal(t, map[string]string{"first": "kept", "second": "new", "self": "-> .", "chained": "-> ."}, contents(t, dir))
}

func TestAStreamThatIsCutAnywhereFailsAndLeavesOnlyWholeFiles(t *testing.T) {
	long := strings.Repeat("x", 1024)
	whole := archive(t, file("first", "1"), file("second", long))
	for cut := 0; cut < len(whole); cut += 128 {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "second"), []byte("older"), 0o600))
		got, err := Into(dir, bytes.NewReader(whole[:cut]))
		require.ErrorIs(t, err, ErrCut, "at byte %d", cut)
		require.Equal(t, []map[string]string{
			{"second": "older"}, {"first": "1", "second": "older"}, {"first": "1", "second": long},
		}[got.Files], contents(t, dir), "at byte %d", cut)
	}
}

func BenchmarkSmallFiles(b *testing.B) {
	entries := make([]entry, 100_000)
	for i := range entries {
		entries[i] = file(fmt.Sprintf("samples/%03d/%03d", i/1000, i%1000), strings.Repeat("x", 1000))
	}
	data := archive(b, entries...)
	for b.Loop() {
		_, err := Into(b.TempDir(), bytes.NewReader(data))
		require.NoError(b, err)
	}
}
