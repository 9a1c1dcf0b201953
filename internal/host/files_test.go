package host_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// pack makes a tar.gz of entries such as "name=text", "folder/", "symlink->target" and "hardlink=>target".
func pack(t *testing.T, entries ...string) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	w := tar.NewWriter(zipped)
	for _, entry := range entries {
		header, text := tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o755}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeLink
		} else if header.Name, text, ok = strings.Cut(entry, "="); ok {
			header.Typeflag, header.Size = tar.TypeReg, int64(len(text))
		}
		require.NoError(t, w.WriteHeader(&header))
		_, err := io.WriteString(w, text)
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(w.Close(), zipped.Close()))
	return data.Bytes()
}

func archive(t *testing.T, path string, entries ...string) host.Archive {
	data := pack(t, entries...)
	return host.Archive{
		SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Path: path,
		Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

func TestCheckArchive(t *testing.T) {
	for _, good := range [][]string{{"content=file"}, {"./content/", "content/a/b=1", "content/a/", "content/c=>content/a/b", "content/d->/mnt"}} {
		require.NoError(t, host.CheckArchive(bytes.NewReader(pack(t, good...))), good)
	}
	whole := pack(t, "content=file")
	for _, bad := range []struct {
		data []byte
		want string
	}{
		{pack(t), "no entry"},
		{pack(t, "other=1"), "outside"},
		{pack(t, "/content=1"), "outside"},
		{pack(t, "content/../../x=1"), "outside"},
		{pack(t, "content/l->/tmp", "content/l/../x=1"), "outside"},
		{pack(t, "content->/etc"), "a file or a folder"},
		{pack(t, "content/l->/tmp", "content/l/deep/x=1"), "beneath a link"},
		{pack(t, "content/l->/tmp/x", "content/./l=1"), "twice"},
		{pack(t, "content/l/x=1", "content/l->/tmp"), "twice"},
		{pack(t, "content/h=>/etc/passwd"), "hard link"},
		{pack(t, "content/l->/etc/passwd", "content/h=>content/l"), "hard link"},
		{append(bytes.Clone(whole), pack(t, "other=1")...), "after its end"},
		{whole[:len(whole)-4], "damaged"},
		{[]byte("plain text, long enough"), "not a tar.gz"},
	} {
		require.ErrorContains(t, host.CheckArchive(bytes.NewReader(bad.data)), bad.want)
	}
}

func TestArchivesLandWhereAskedAndAreSentOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		outside := t.TempDir()
		repo := archive(t, "code", "content/run.sh=echo script", "content/link->"+outside, "content/file->"+outside+"/file")
		repo.IsRepo = true
		archives := []host.Archive{
			repo,
			archive(t, "code", "content/link/x=1", "content/file=2"),
			archive(t, filepath.Join(r.dir, "new", hostile), "content=3"),
		}
		for range 2 {
			job := r.job(`cd "$BERTH_REPO_DIR"`, "./run.sh", "cat link/x file")
			job.Archives = archives
			require.Equal(t, "script\n12", r.output(job))
			for i := range archives {
				archives[i].Open = nil
			}
		}
		require.Equal(t, "3", r.read("new/"+hostile))
		escaped, err := os.ReadDir(outside)
		require.NoError(t, err)
		require.Empty(t, escaped)
	})
}

func TestADeletedCacheIsFilledAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for range 2 {
			job := r.job("cat note")
			job.Archives = []host.Archive{archive(t, "note", "content=text")}
			require.Equal(t, "text", r.output(job))
			require.NoError(t, os.RemoveAll(filepath.Join(r.state, "archives")))
		}
	})
}

func TestABadUploadIsNotKeptAndCanBeRetried(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	job, good, broken := r.job("cat ~/a"), archive(t, "~/a", "content=right"), errors.New("the database went away")
	job.Archives = []host.Archive{archive(t, "~/a", "content=wrong")}
	job.Archives[0].SHA256 = good.SHA256
	require.ErrorContains(t, r.Start(r.ctx, job), "does not match")
	job.Archives[0].Open = func(context.Context) (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(broken)), nil }
	err := r.Start(r.ctx, job)
	require.ErrorIs(t, err, broken)
	require.NotErrorIs(t, err, host.ErrStartFailed)
	job.Archives[0] = archive(t, ".", "../escape=1")
	require.ErrorIs(t, r.Start(r.ctx, job), host.ErrStartFailed)
	kept, err := os.ReadDir(filepath.Join(r.state, "archives"))
	require.NoError(t, err)
	require.Empty(t, kept)

	job.Archives[0] = good
	require.Equal(t, "right", r.output(job))
}

func TestReposAreCloned(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git", "git")
	r, origin := sshRig(t, sshtest.Config{}), t.TempDir()
	setup := exec.Command("sh", "-ec", `git init -q -b main; save() { echo $1 >f; git add f; git -c user.name=test -c user.email=test@example.com commit -qm $1; }
		save one; git rev-parse HEAD; save two; git checkout -qb side; save three; git checkout -q main`)
	setup.Dir = origin
	first, err := setup.Output()
	require.NoError(t, err)

	for want, repo := range map[string]host.Repo{
		"two\n": {}, "one\n": {Hash: strings.TrimSpace(string(first))}, "three\n": {Branch: "side", SingleBranch: true, Path: "src"},
	} {
		job := r.job(`cat "$DSTACK_REPO_DIR/f"`)
		repo.URL, job.Repo = origin, &repo
		require.Equal(t, want, r.output(job))
	}
	job := r.job("cat f")
	job.WorkingDir, job.Repo = origin, &host.Repo{URL: origin, Branch: "side", IfExists: host.IfExistsSkip}
	require.Equal(t, "two\n", r.output(job))
	for want, repo := range map[string]host.Repo{
		"is not empty": {URL: origin, Path: origin}, "nowhere not found": {URL: origin, Branch: "nowhere"}, "does not exist": {URL: "--version"},
	} {
		job := r.job("true")
		job.Repo = &repo
		exit, _ := r.run(job)
		require.Contains(t, exit.StartError, want)
	}
}

func TestPythonGetsAVirtualEnvironment(t *testing.T) {
	t.Parallel()
	python := testkit.Need(t, "python3", "python3-venv")
	r := sshRig(t, sshtest.Config{Env: []string{"PATH=" + filepath.Dir(python) + ":/usr/bin:/bin"}})
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	if len(facts.Pythons) == 0 {
		testkit.Unavailable(t, "no Python can make a virtual environment: install python3-venv")
	}
	job := r.job(`python -c 'import sys, pip; print(*sys.version_info[:2], sep="."); print(sys.prefix)'`)
	job.Python = facts.Pythons[0]
	require.Equal(t, job.Python+"\n"+filepath.Join(r.state, "jobs", job.ID, "venv")+"\n", r.output(job))
}
