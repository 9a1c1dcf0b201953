package dockertest

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/berth-run/berth/internal/testkit"
)

// Busybox returns the files of Image as a tar file, without the named programs.
func Busybox(t testing.TB, without ...string) []byte {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := testkit.Need(t, "busybox", "busybox-static")
	program, err := os.ReadFile(path)
	must(err)
	applets, err := exec.Command(path, "--list").Output()
	must(err)

	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		must(w.WriteHeader(&header))
		_, err := w.Write(content)
		must(err)
	}
	for _, dir := range []string{"bin/", "etc/", "root/", "home/"} {
		add(tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755}, nil)
	}
	add(tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}, nil)
	add(tar.Header{Name: "home/guest/", Typeflag: tar.TypeDir, Mode: 0o755, Uid: 1000, Gid: 1000}, nil)
	add(tar.Header{Name: "etc/passwd", Mode: 0o644}, []byte("root:x:0:0::/root:/bin/sh\nguest:x:1000:1000::/home/guest:/bin/sh\n"))
	add(tar.Header{Name: "etc/group", Mode: 0o644}, []byte("root:x:0:\nguest:x:1000:\n"))
	add(tar.Header{Name: "bin/busybox", Mode: 0o755}, program)
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" && !slices.Contains(without, applet) {
			add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox", Mode: 0o777}, nil)
		}
	}
	must(w.Close())
	return layer.Bytes()
}
