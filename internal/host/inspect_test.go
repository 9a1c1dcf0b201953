package host_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func missing(facts host.Facts) map[string]host.Missing {
	byName := map[string]host.Missing{}
	for _, m := range facts.Missing {
		byName[m.Name] = m
	}
	return byName
}

func TestInspectMeasuresAndNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	r := busyboxRig(t)
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.Equal(t, "linux", facts.OS)
	require.Equal(t, map[string]host.Arch{"amd64": host.ArchX86, "arm64": host.ArchARM}[runtime.GOARCH], facts.Arch)
	require.True(t, facts.CPUs > 0 && facts.CPUs <= runtime.NumCPU(), facts.CPUs)
	require.Greater(t, facts.MemoryMiB, int64(256))
	require.True(t, facts.DiskFreeMiB > 0 && facts.DiskMiB >= facts.DiskFreeMiB, facts)
	require.False(t, facts.Docker)
	require.Empty(t, facts.Pythons)
	for _, name := range []string{"docker", "git", "bash"} {
		require.Contains(t, missing(facts)[name].Detail, "install")
		require.False(t, missing(facts)[name].Required)
	}
}

func TestAHostHasOneOwner(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	inspect := func(o host.Owner) error {
		_, err := r.Inspect(r.ctx, o)
		return err
	}
	stranger := host.Owner{Installation: hostile, Fleet: owner.Fleet}
	require.NoError(t, inspect(owner))
	require.NoError(t, inspect(owner))
	require.NoError(t, r.Claim(r.ctx, host.Lease{ID: 500, Blocks: []int{0}}))
	require.ErrorContains(t, inspect(host.Owner{Installation: owner.Installation, Fleet: "other"}), "in fleet main/lab; remove")
	require.NoError(t, r.Disown(r.ctx, stranger))
	require.ErrorIs(t, inspect(stranger), host.ErrOwned)
	require.NoError(t, r.Disown(r.ctx, owner))
	require.NoError(t, inspect(stranger))
	require.NoError(t, r.Claim(r.ctx, host.Lease{ID: 1, Blocks: []int{0}}), "a new owner numbers its own leases")
}

func TestOnlyItsOwnInstanceClearsAHost(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		twin, heir := owner, owner
		twin.Instance, heir.Instance = "twin", "heir"
		requireOwner := func(want host.Owner) {
			_, err := r.Inspect(r.ctx, twin)
			var owned *host.OwnedError
			require.ErrorAs(t, err, &owned)
			require.Equal(t, want, owned.Owner)
		}
		require.NoError(t, r.TakeOver(r.ctx, twin, heir), "there is nobody to take it from")
		_, err := r.Inspect(r.ctx, owner)
		require.NoError(t, err)
		job := r.job("echo up", gate)
		w := r.start(job).await("up")
		requireOwner(owner)

		require.NoError(t, r.TakeOver(r.ctx, owner, heir))
		require.NoError(t, r.TakeOver(r.ctx, owner, twin))
		require.NoError(t, r.Disown(r.ctx, owner))
		requireOwner(heir)
		require.ErrorIs(t, r.Claim(r.ctx, host.Lease{ID: 0, Blocks: job.Lease.Blocks}), host.ErrBlocksBusy, "its lease is forgotten, and its job lives")

		require.NoError(t, r.Disown(r.ctx, heir))
		exit, _ := w.end()
		require.True(t, exit.Stopped)
	})
}

func TestStateOfANewerFormatIsRefused(t *testing.T) {
	r := localRig(t)
	require.NoError(t, r.Probe(r.ctx))
	require.NoError(t, os.WriteFile(filepath.Join(r.state, "format"), []byte("2\n"), 0o600))
	err := connect(t, r.target, host.Options{}).Probe(r.ctx)
	require.ErrorIs(t, err, host.ErrUnusable)
	require.ErrorContains(t, err, "upgrade berthd")
}

func TestJobsGetExactlyTheirGPUs(t *testing.T) {
	t.Parallel()
	const show = `echo "${CUDA_VISIBLE_DEVICES-unset} ${ROCR_VISIBLE_DEVICES-unset} ${HIP_VISIBLE_DEVICES-unset}"`
	for name, want := range map[string]string{"H100": "2,3 unset unset\n", "MI300X": "unset 2,3 0,1\n"} {
		r := sshRig(t, sshtest.Config{GPUs: 4, AMD: name == "MI300X"})
		facts, err := r.Inspect(r.ctx, owner)
		require.NoError(t, err)
		require.Len(t, facts.GPUs, 4)
		require.Equal(t, name, facts.GPUs[3].Name)
		require.Equal(t, map[string]float64{"H100": 80, "MI300X": 192}[name], facts.GPUs[3].MemoryGB)
		require.Contains(t, missing(facts)["docker"].Detail, "cannot run here")
		require.Equal(t, "  \n", r.output(r.job(show)))

		job := r.job(show, gate)
		job.GPUs = facts.GPUs[2:]
		w := r.start(job).await("\n")
		require.Equal(t, want, w.text())
		require.NoError(t, r.server.SetGPULoad(40))
		usage, err := r.Usage(r.ctx, job.ID)
		require.NoError(t, err)
		require.Equal(t, []host.GPUUsage{
			{ID: facts.GPUs[2].ID, Known: true, Utilization: 40, MemoryBytes: 32000 << 20},
			{ID: facts.GPUs[3].ID, Known: true, Utilization: 40, MemoryBytes: 32000 << 20},
		}, usage.GPUs)
		r.open()
		w.end()

		require.NoError(t, r.server.SetGPUs(0, false))
		require.NoError(t, r.server.Install("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18"))
		facts, err = r.Inspect(r.ctx, owner)
		require.NoError(t, err)
		require.Empty(t, facts.GPUs)
		require.Contains(t, missing(facts)["nvidia-smi"].Detail, "version mismatch")
	}
}
