package host_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/disktest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// A real sudo would need a line in the machine's sudoers. So the session keeps the right to change its user, which only
// a stand-in uses. Like the real one, that passes on none of the caller's environment.
func TestDisksOfALoginThatIsNotRoot(t *testing.T) {
	t.Parallel()
	disktest.Need(t)
	setpriv := testkit.Need(t, "setpriv", "util-linux")
	r := sshRig(t, sshtest.Config{Options: []string{"ForceCommand exec " + setpriv + " --reuid 65534 --regid 65534 --clear-groups " +
		`--inh-caps +setuid,+setgid --ambient-caps +setuid,+setgid /bin/sh -c "$SSH_ORIGINAL_COMMAND"`}})
	home := r.server.Home
	require.NoError(t, os.Chown(home, 65534, 65534))
	for _, dir := range []string{filepath.Dir(home), filepath.Dir(filepath.Dir(home))} { // both are the test's own
		require.NoError(t, os.Chmod(dir, 0o755))
	}
	device, disk := r.plug(t)

	require.NoError(t, r.server.Install("sudo", `echo "sudo: a password is required" >&2; exit 1`))
	before := device.Hash()
	_, err := r.DiskIsBlank(r.ctx, disk)
	require.ErrorIs(t, err, host.ErrStartFailed)
	_, err = r.MountDisk(r.ctx, disk, true)
	require.ErrorIs(t, err, host.ErrStartFailed)
	require.ErrorContains(t, err, "a password is required")
	require.Equal(t, before, device.Hash())

	require.NoError(t, r.server.Install("sudo", `[ "$1" = -n ] && shift || exit 1
		exec `+setpriv+` --reuid 0 --regid 0 --clear-groups env -i HOME="$HOME" PATH="$HOME/bin:/usr/bin:/bin" "$@"`))
	blank, err := r.DiskIsBlank(r.ctx, disk)
	require.NoError(t, err)
	require.True(t, blank)
	dir, err := r.MountDisk(r.ctx, disk, true)
	require.NoError(t, err)
	require.Equal(t, []string{dir}, device.Mounts())
	require.Equal(t, "65534\n", r.output(r.job(`id -u | tee '`+dir+`/owner'`)))

	require.NoError(t, r.UnmountDisk(r.ctx, disk))
	require.Empty(t, device.Mounts())
	_, err = r.MountDisk(r.ctx, disk, false)
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(dir, "owner"))
	require.NoError(t, r.UnmountDisk(r.ctx, disk))
}
