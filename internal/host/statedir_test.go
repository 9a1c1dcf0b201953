package host_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestStateGoesWhereTheFleetSays(t *testing.T) {
	t.Parallel()
	server, disk := sshtest.Start(t, sshtest.Config{}), t.TempDir()
	for stateDir, want := range map[string]string{disk + "/it's new/": disk + "/it's new", "~/scratch": server.Home + "/scratch"} {
		target := server.Target()
		target.StateDir = stateDir
		r := newRig(t, target, "")
		require.Equal(t, want+"/host/jobs/job-1/work\n", r.output(r.job("pwd")))
	}
	require.NoDirExists(t, filepath.Join(server.Home, ".berth", "host"))
}

// sharingAHome starts a host named name, whose home is on a file system that stat calls kind.
func sharingAHome(t *testing.T, home, name, kind string) *sshtest.Server {
	server := sshtest.Start(t, sshtest.Config{Env: []string{"HOME=" + home}})
	require.NoError(t, server.Install("stat", "echo '"+kind+"'"))
	require.NoError(t, server.Install("uname", "echo "+name))
	return server
}

func TestHostsThatShareAHomeKeepTheirStateApart(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"nfs", "fuseblk", "UNKNOWN (0x18031977)"} {
		home := t.TempDir()
		for _, name := range []string{"one", "two"} {
			_, err := connect(t, sharingAHome(t, home, name, kind).Target(), host.Options{}).Inspect(t.Context(), host.Owner{Instance: name})
			require.NoError(t, err, kind)
			require.FileExists(t, filepath.Join(home, ".berth", "host-"+name, "owner"))
		}
	}
}

func TestAHostOnFUSEKeepsTheStateThatItHad(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	server := sharingAHome(t, home, "one", "ext2/ext3") // as FUSE was once taken to be
	r := newRig(t, server.Target(), "")
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.NoError(t, server.Install("stat", "echo fuseblk"))

	require.NoError(t, connect(t, sharingAHome(t, home, "two", "fuseblk").Target(), host.Options{}).Probe(r.ctx))
	require.DirExists(t, filepath.Join(home, ".berth", "host-two"))
	require.NoError(t, connect(t, r.target.Pinned(facts.HostKeys()...), host.Options{}).Probe(r.ctx))
	job := r.job("echo up", gate)
	r.start(job).await("up")
	r.open()
	_, log := watch(r.ctx, t, connect(t, r.target, host.Options{}), job.ID, 0).end()
	require.Equal(t, "up\n", log, "a job of this boot shows whose folder it is, even after `fleet trust`")
	require.NoDirExists(t, filepath.Join(home, ".berth", "host-one"))
}
