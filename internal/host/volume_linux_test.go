package host_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/disktest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func (r *rig) plug(t *testing.T) (*disktest.Disk, host.Disk) {
	device, disk := disktest.New(t), host.Disk{Serial: "vol" + rand.Text()}
	require.NoError(t, device.Plug(r.server, disk.Serial))
	return device, disk
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // never fails
	return data
}

func TestDisks(t *testing.T) {
	t.Parallel()
	disktest.Need(t)
	r := sshRig(t, sshtest.Config{})

	t.Run("a new one is formatted once, and keeps its files", func(t *testing.T) {
		device, disk := r.plug(t)
		blank, err := r.DiskIsBlank(r.ctx, disk)
		require.NoError(t, err)
		require.True(t, blank)
		var all errgroup.Group
		for range 3 { // as activities that overlap would
			all.Go(func() error { _, err := r.MountDisk(r.ctx, disk, true); return err })
		}
		require.NoError(t, all.Wait())
		require.Len(t, device.Mounts(), 1)
		dir := device.Mounts()[0]
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, entries)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "weights"), []byte("precious"), 0o600))

		for _, stale := range []bool{false, true} {
			require.NoError(t, r.UnmountDisk(r.ctx, disk))
			require.NoError(t, r.UnmountDisk(r.ctx, disk))
			require.Empty(t, device.Mounts())
			require.NoDirExists(t, dir, "nothing may be written there in the disk's place")
			again, err := r.MountDisk(r.ctx, disk, stale)
			require.NoError(t, err)
			require.Equal(t, dir, again)
			require.FileExists(t, filepath.Join(dir, "weights"))
		}
	})

	t.Run("an encrypted new one reads as noise", func(t *testing.T) {
		device, disk := r.plug(t)
		device.WriteAt(noise(disktest.Size), 0)
		blank, err := r.DiskIsBlank(r.ctx, disk)
		require.NoError(t, err)
		require.True(t, blank)
	})

	partitions := append(append(make([]byte, 446), 0, 0, 2, 0, 0x83, 0, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0), append(make([]byte, 48), 0x55, 0xaa)...)
	for name, c := range map[string]struct {
		fill   func(*disktest.Disk)
		signed bool
	}{
		"text at the start": {fill: func(d *disktest.Disk) { d.WriteAt([]byte("precious"), 9000) }},
		"text at the end":   {fill: func(d *disktest.Disk) { d.WriteAt([]byte("precious"), disktest.Size-8) }},
		"a raw archive":     {fill: func(d *disktest.Disk) { d.WriteAt(noise(4<<20), 0) }},
		"text amid noise": {fill: func(d *disktest.Disk) {
			d.WriteAt(noise(disktest.Size), 0)
			d.WriteAt(bytes.Repeat([]byte("precious"), 512), 0)
		}},
		"a file system without its superblock": {fill: func(d *disktest.Disk) {
			d.Format(map[string]string{"weights": "precious"})
			d.WriteAt(make([]byte, 2048), 0)
		}},
		"a partition table": {signed: true, fill: func(d *disktest.Disk) { d.WriteAt(partitions, 0) }},
		"LUKS": {signed: true, fill: func(d *disktest.Disk) {
			d.WriteAt(noise(disktest.Size), 0)
			d.WriteAt([]byte("LUKS\xba\xbe\x00\x01"), 0)
		}},
	} {
		t.Run("one with "+name+" is left as it is", func(t *testing.T) {
			device, disk := r.plug(t)
			c.fill(device)
			before := device.Hash()
			blank, err := r.DiskIsBlank(r.ctx, disk)
			require.NoError(t, err)
			require.False(t, blank)
			_, err = r.MountDisk(r.ctx, disk, c.signed) // a signature protects it even from a caller who is wrong
			require.ErrorIs(t, err, host.ErrStartFailed)
			require.Equal(t, before, device.Hash())
		})
	}

	t.Run("one that is in use is not reported as unmounted", func(t *testing.T) {
		device, disk := r.plug(t)
		device.Format(map[string]string{"weights": "precious"})
		dir, err := r.MountDisk(r.ctx, disk, false)
		require.NoError(t, err)
		open, err := os.Open(filepath.Join(dir, "weights"))
		require.NoError(t, err)
		require.ErrorContains(t, r.UnmountDisk(r.ctx, disk), "could not be unmounted")
		require.NoError(t, open.Close())

		container := exec.Command(testkit.Need(t, "unshare", "util-linux"), "--mount", "sh", "-c", `mount --bind "$0" "$1" && echo && exec cat`, dir, t.TempDir())
		input, err := container.StdinPipe()
		require.NoError(t, err)
		output, err := container.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, container.Start())
		_, err = output.Read(make([]byte, 1))
		require.NoError(t, err)
		refused := r.UnmountDisk(r.ctx, disk)
		require.NoError(t, input.Close())
		require.NoError(t, container.Wait())
		require.ErrorContains(t, refused, "in a container")
		require.NoError(t, r.UnmountDisk(r.ctx, disk))
	})

	t.Run("one that is absent has no other take its place", func(t *testing.T) {
		other, disk := r.plug(t)
		before, absent := other.Hash(), host.Disk{Serial: disk.Serial[:10]}
		_, err := r.MountDisk(r.ctx, absent, true)
		require.ErrorContains(t, err, "no disk has the serial number")
		_, err = r.MountDisk(r.ctx, host.Disk{}, true)
		require.ErrorContains(t, err, "not a disk's serial number")
		require.NoError(t, r.UnmountDisk(r.ctx, absent))
		require.Equal(t, before, other.Hash())
	})
}
