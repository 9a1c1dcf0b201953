package host_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// homes runs a test on hosts with homes of their own: one with GNU's tools, and one with busybox's.
func homes(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *rig{
		"gnu":     func(t testing.TB) *rig { return sshRig(t, sshtest.Config{}) },
		"busybox": busyboxRig,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func writeFile(t testing.TB, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
}

// tree lists a folder as "name=text" and "folder/", without Berth's state and the test host's programs.
func tree(t testing.TB, dir string) []string {
	entries := []string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case name == ".berth" || name == "bin":
			return fs.SkipDir
		case entry.IsDir():
			entries = append(entries, name+"/")
		default:
			text, _ := os.ReadFile(filepath.Join(dir, name))
			entries = append(entries, name+"="+string(text))
		}
		return err
	}))
	return entries
}

func with(job host.Job, archives ...host.Archive) host.Job {
	job.Archives = archives
	return job
}

func asRepo(a host.Archive) host.Archive {
	a.IsRepo = true
	return a
}

// refusal runs a job that must not start, and returns why.
func (r *rig) refusal(job host.Job) string {
	r.t.Helper()
	exit, log := r.run(job)
	require.True(r.t, exit.NeverStarted, log)
	return exit.StartError
}

func TestTheLoginsOwnFilesAreRefusedByName(t *testing.T) {
	homes(t, func(t *testing.T, r *rig) {
		home := r.server.Home
		writeFile(t, home+"/.netrc", "own")
		writeFile(t, home+"/conf/a", "own")
		require.NoError(t, os.Symlink(".netrc", home+"/link"))
		before := tree(t, home)
		for name, clash := range map[string]host.Archive{
			".netrc": archive(t, "~/.netrc", "content=theirs"),
			"conf/a": archive(t, home+"/conf", "content/a=theirs", "content/b=theirs"),
			"conf":   archive(t, "~/conf", "content=theirs"),
			"link":   archive(t, "~/link", "content=theirs"),
		} {
			why := r.refusal(with(r.job("true"), archive(t, "~/harmless", "content=x"), clash))
			require.Contains(t, why, filepath.Join(home, name)+" exists, and Berth did not put it there")
		}
		require.Contains(t, r.refusal(with(r.job("true"), archive(t, "../../../../../.netrc", "content=theirs"))), "/.netrc exists")
		require.Equal(t, "ownnew", r.output(with(r.job("cat ~/conf/*"), archive(t, "~/conf", "content/a=own", "content/b=new"))), "the same content harms nothing")
		require.Equal(t, before, tree(t, home))
	})
}

func TestFilesLeaveTheHomeAfterTheirLastUser(t *testing.T) {
	homes(t, func(t *testing.T, r *rig) {
		files := []host.Archive{archive(t, "~/.cache/hub/token", "content=mine"), archive(t, "~/odd", "content/"+hostile+"=1", "content/l->/nowhere")}
		first, second := with(r.job("echo up", "sleep 600"), files...), with(r.job("echo up", gate, "cat ~/.cache/hub/token"), files...)
		one := r.start(first).await("up")
		two := r.start(second).await("up")
		require.Contains(t, r.refusal(with(r.job("true"), archive(t, "~/.cache/hub/token", "content=other"))), "token is in use with other content by job job-")

		require.NoError(t, r.Stop(r.ctx, first.ID, 0))
		one.end()
		r.open()
		_, log := two.end()
		require.Equal(t, "up\nmine", log)
		require.Empty(t, tree(t, r.server.Home))
		require.Equal(t, "other", r.output(with(r.job("cat ~/.cache/hub/token"), archive(t, "~/.cache/hub/token", "content=other"))))
	})
}

func TestFilesLeaveTheHomeWhenTheSupervisorIsKilled(t *testing.T) {
	homes(t, func(t *testing.T, r *rig) {
		w := r.start(with(r.job(`echo "$PPID"`, "sleep 600"), archive(t, "~/.netrc", "content=mine"))).await("\n")
		supervisor, err := strconv.Atoi(strings.TrimSpace(w.text()))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
		exit, _ := w.end()
		require.True(t, exit.Vanished)
		require.Empty(t, tree(t, r.server.Home))
	})
}

func TestAFileThatHasChangedIsNoLongerBerths(t *testing.T) {
	homes(t, func(t *testing.T, r *rig) {
		netrc := archive(t, "~/.netrc", "content=mine")
		r.output(with(r.job("printf edited >~/.netrc"), netrc))
		require.Contains(t, r.refusal(with(r.job("true"), netrc)), ".netrc exists")
		require.Equal(t, []string{".netrc=edited"}, tree(t, r.server.Home))

		// In its working folder, a job may edit its files. Outside the home, they stay.
		attempt := func(text string) host.Job {
			job := with(r.job("cat conf", "printf ' and more' >>conf"), archive(t, "conf", "content="+text))
			job.WorkingDir = r.dir
			return job
		}
		require.Equal(t, "one", r.output(attempt("one")))
		require.Equal(t, "two", r.output(attempt("two")))
		writeFile(t, r.dir+"/conf", "the login's")
		require.Contains(t, r.refusal(attempt("three")), "conf exists")
	})
}

func TestARepoComesBackToItsWorkingFolder(t *testing.T) {
	homes(t, func(t *testing.T, r *rig) {
		attempt := func(dir, version string, ifExists host.IfExists, commands ...string) host.Job {
			job := with(r.job(append([]string{"cat src/train"}, commands...)...), asRepo(archive(t, ".", "content/src/train="+version, "content/lock="+version)))
			job.WorkingDir, job.Archives[0].IfExists = dir, ifExists
			return job
		}
		for _, dir := range []string{r.dir + "/work", "~/work"} {
			require.Equal(t, "1", r.output(attempt(dir, "1", "", "printf 42 >src/step; printf edited >lock")))
			require.Equal(t, "2422", r.output(attempt(dir, "2", "", "cat src/step lock")))
		}
		require.Equal(t, []string{".berth-repo=uploaded\n", "lock=2", "src/", "src/step=42", "src/train=2"}, tree(t, r.dir+"/work"))
		require.Equal(t, []string{".berth-repo=uploaded\nemptied\n", "src/", "src/step=42"}, tree(t, r.server.Home+"/work"), "only outputs stay in the home")
		require.Equal(t, "3", r.output(attempt("~/work", "3", host.IfExistsSkip)))
		require.Equal(t, "3", r.output(attempt("~/work", "4", host.IfExistsSkip)))

		r.output(attempt("~/edited", "1", "", "printf mine >lock"))
		require.Equal(t, []string{".berth-repo=uploaded\n", "lock=mine", "src/", "src/train=1"}, tree(t, r.server.Home+"/edited"), "an edited repo stays whole")
		r.output(attempt("~/clean", "1", ""))
		require.Empty(t, tree(t, r.server.Home+"/clean"))
		writeFile(t, r.server.Home+"/clean/src/train", "the login's")
		require.Contains(t, r.refusal(attempt("~/clean", "1", "")), "is not empty")
	})
}

func TestHostsThatShareAHomeShareItsFiles(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	var rigs []*rig
	var ranks []*watching
	for _, name := range []string{"one", "two"} {
		r := newRig(t, sharingAHome(t, home, name, "nfs").Target(), "")
		job := with(r.job("echo up", gate, "cat train ~/.netrc"), asRepo(archive(t, ".", "content/train=code")), archive(t, "~/.netrc", "content=+login"))
		job.ID, job.WorkingDir = name, "~/work"
		rigs, ranks = append(rigs, r), append(ranks, r.start(job))
	}
	for _, w := range ranks {
		w.await("up")
	}
	for rank, w := range ranks {
		rigs[rank].open()
		_, log := w.end()
		require.Equal(t, "up\ncode+login", log)
	}
	require.Equal(t, []string{"work/"}, tree(t, home))
}

func TestAClonedRepoHasItsSubmodulesAndMayBeShared(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git", "git")
	r, origin := sshRig(t, sshtest.Config{}), t.TempDir()
	writeFile(t, r.server.Home+"/.gitconfig", "[protocol \"file\"]\nallow = always\n[user]\nname = test\nemail = test@example.com\n")
	setup := exec.Command("sh", "-ec", `save() { git -C $1 add -A; git -C $1 commit -qm saved; }
		for r in app lib inner; do git init -q $r; echo $r >$r/f; save $r; done
		git -C lib submodule -q add ../inner; save lib; git -C app submodule -q add ../lib; save app`)
	setup.Dir, setup.Env = origin, append(os.Environ(), "HOME="+r.server.Home)
	require.NoError(t, setup.Run())
	attempt := func(url string, commands ...string) host.Job {
		job := r.job(append([]string{"git status --short", "cat f lib/f lib/inner/f"}, commands...)...)
		job.WorkingDir, job.Repo = r.dir+"/work", &host.Repo{URL: origin + url}
		return job
	}
	first := r.start(attempt("/app", gate)).await("inner\n")
	time.Sleep(time.Second) // so that the two clones' records of themselves differ
	require.Equal(t, "app\nlib\ninner\n", r.output(attempt("/app")))
	r.open()
	first.end()
	require.Equal(t, "app\nlib\ninner\n", r.output(attempt("/app")))
	require.Contains(t, r.refusal(attempt("/lib")), "is not empty")

	require.NoError(t, os.RemoveAll(origin+"/inner"))
	require.Regexp(t, "cannot clone a submodule: .*inner", r.refusal(attempt("/app")))
}

func testUploadsInVolumes(t *testing.T, r dockerRig) {
	home := r.server.Home
	writeFile(t, home+"/.netrc", "own")
	attempt := func(version string, archives ...host.Archive) host.Job {
		job := with(r.job("cat train conf", "echo >>steps"),
			append(archives, asRepo(archive(t, ".", "content/train="+version)), archive(t, "conf", "content="+version))...)
		job.WorkingDir, job.Container.Mounts = r.dir+"/work", append(job.Container.Mounts, host.Mount{HostPath: home, Path: "/root"})
		return job
	}
	require.Contains(t, r.refusal(attempt("0", archive(t, "~/.netrc", "content=theirs"))), home+"/.netrc exists")
	require.Contains(t, r.refusal(attempt("0", archive(t, "/", "content/root/.netrc=theirs"))), home+"/.netrc exists")
	require.Equal(t, "11", r.output(attempt("1", archive(t, "~/.cache/token", "content=mine"), archive(t, "/etc/group", "content=the image's"))))
	require.Equal(t, "22", r.output(attempt("2")))
	require.Equal(t, "\n\n", r.read("work/steps"))
	require.Equal(t, []string{".netrc=own"}, tree(t, home))
}
