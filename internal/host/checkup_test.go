package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// faultsOf lists a check's faults as "KIND" or "KIND of POSITION".
func (r *rig) faultsOf(expected host.Expected) ([]string, host.Checkup) {
	r.t.Helper()
	checkup, err := r.Check(r.ctx, expected)
	require.NoError(r.t, err)
	var names []string
	for _, fault := range checkup.Faults {
		name := string(fault.Kind)
		if fault.GPU != "" {
			name += fmt.Sprint(" of ", slices.IndexFunc(checkup.GPUs, func(g host.GPU) bool { return g.ID == fault.GPU }))
		}
		names = append(names, name)
	}
	return names, checkup
}

func (r *rig) expected() host.Expected {
	r.t.Helper()
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(r.t, err)
	return host.Expected{GPUs: facts.GPUs}
}

func TestACheckBlamesOnlyTheBadGPU(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{GPUs: 3})
	expected := r.expected()
	for fault, want := range map[sshtest.GPUFault][]string{
		sshtest.GPUOffTheBus: {"missing of 1"}, sshtest.GPUGone: {"missing of 1"}, sshtest.GPUWithECCErrors: {"ecc of 1"},
		sshtest.GPUWithFailedRemap: {"remap of 1"}, sshtest.GPUWithBadInfoROM: nil,
	} {
		require.NoError(t, r.server.BreakGPU(1, fault))
		faults, checkup := r.faultsOf(expected)
		require.Equal(t, want, faults, fault)
		require.Equal(t, expected.GPUs[2].ID, checkup.GPUs[2].ID, "no GPU changes its block")
		require.Equal(t, fault == sshtest.GPUGone, checkup.GPUs[2].Index == 1, fault)
		require.Equal(t, fault == sshtest.GPUWithBadInfoROM, len(checkup.Warnings) == 1, fault)
	}

	require.NoError(t, r.server.LogXid(0, 31)) // a program's own page fault
	require.NoError(t, r.server.LogXid(2, 79))
	require.NoError(t, r.server.LogXid(2, 13))
	require.NoError(t, r.server.BreakGPU(1, sshtest.GPUOffTheBus))
	require.NoError(t, r.server.BreakGPU(0, sshtest.GPUWithFailedRemap))
	faults, checkup := r.faultsOf(expected)
	require.Equal(t, []string{"remap of 0", "missing of 1", "xid of 2"}, faults)
	require.Contains(t, checkup.Faults[1].Detail, "Unable to determine the device handle")
	require.Contains(t, checkup.Faults[2].Detail, "Xid 79")
}

func TestACheckOfAMDGPUs(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{GPUs: 3, AMD: true})
	expected := r.expected()
	require.NoError(t, r.server.BreakGPU(0, sshtest.GPUGone))
	require.NoError(t, r.server.BreakGPU(2, sshtest.GPUWithECCErrors))
	faults, _ := r.faultsOf(expected)
	require.Equal(t, []string{"missing of 0", "ecc of 2"}, faults)
}

func TestAGPUThatIsLostWhenItsHostJoinsKeepsItsPlace(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{GPUs: 4})
	sound := r.expected()
	require.NoError(t, r.server.BreakGPU(2, sshtest.GPUOffTheBus))
	expected := r.expected()
	faults, _ := r.faultsOf(expected)
	require.Equal(t, []string{"missing of 2"}, faults)

	require.NoError(t, r.server.MendGPU(2))
	faults, checkup := r.faultsOf(expected)
	require.Empty(t, faults)
	require.Equal(t, sound.GPUs, checkup.GPUs)
}

func TestWhatHangsIsNamedAndIsNotRunAgainMeanwhile(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{GPUs: 2})
	expected := r.expected()
	require.NoError(t, r.server.BreakGPU(0, sshtest.GPUHung))
	// A process in a session of its own outlives the kill, as one that is stuck in a driver would.
	runs, gate := filepath.Join(r.dir, "runs"), filepath.Join(r.dir, "gate")
	expected.Command = fmt.Sprintf(`echo run >>%s; setsid sh -c 'until [ -e %s ]; do sleep 0.2; done' & wait`, runs, gate)
	faults, checkup := r.faultsOf(expected)
	require.Equal(t, []string{"health_check", "missing of 0"}, faults)
	require.Equal(t, "health_check hung for 11s", checkup.Faults[0].Detail)
	require.Equal(t, "no answer (nvidia-smi hung for 6s)", checkup.Faults[1].Detail)

	require.NoError(t, r.server.MendGPU(0))
	faults, _ = r.faultsOf(expected)
	require.Equal(t, []string{"health_check"}, faults)
	text, err := os.ReadFile(runs)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(text), "run"))

	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	for len(faults) > 0 { // until the rig's context ends
		faults, _ = r.faultsOf(expected)
	}
}

func TestChecksOfTheWholeHost(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		faults, checkup := r.faultsOf(host.Expected{Command: `echo "it's fine"`})
		require.Empty(t, faults)
		require.NotEmpty(t, checkup.Boot)

		require.NoError(t, os.Mkdir(filepath.Join(r.state, "probe"), 0o700)) // stops even root from writing it
		faults, checkup = r.faultsOf(host.Expected{Command: `echo first; echo '/data is not mounted' >&2; echo; exit 3`})
		require.Equal(t, []string{"disk", "health_check"}, faults)
		require.Contains(t, checkup.Faults[0].Detail, r.state+" cannot be written")
		require.Equal(t, "health_check says: /data is not mounted", checkup.Faults[1].Detail)
	})
}
