// Package disktest makes real block devices out of temporary files, and shows them to sshtest's hosts as a cloud would.
package disktest

import (
	"crypto/sha256"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// Size is that of every Disk, in bytes.
const Size = 32 << 20

// Disk is a loop device that is the test's own.
type Disk struct {
	Device string
	t      testing.TB
}

// Need gives up on the test unless it can make disks.
func Need(t testing.TB) {
	t.Helper()
	testkit.Need(t, "losetup", "mount")
	testkit.Need(t, "mkfs.ext4", "e2fsprogs")
	if os.Geteuid() != 0 {
		testkit.Unavailable(t, "loop devices need root")
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		t.Skip("this kernel or container has no loop devices")
	}
}

// New returns a disk of zeros, which ends with the test.
func New(t testing.TB) *Disk {
	t.Helper()
	Need(t)
	file := filepath.Join(t.TempDir(), "disk")
	require.NoError(t, errors.Join(os.WriteFile(file, nil, 0o600), os.Truncate(file, Size)))
	d := &Disk{t: t}
	d.Device = strings.TrimSpace(d.run("losetup", "--find", "--show", file))
	t.Cleanup(func() {
		d.Unmount()
		d.run("losetup", "--detach", d.Device)
	})
	return d
}

func (d *Disk) run(program string, args ...string) string {
	d.t.Helper()
	output, err := exec.Command(testkit.Need(d.t, program, "util-linux"), args...).CombinedOutput()
	require.NoError(d.t, err, "%s %q: %s", program, args, output)
	return string(output)
}

// WriteAt puts raw bytes on it.
func (d *Disk) WriteAt(data []byte, offset int64) {
	d.t.Helper()
	device, err := os.OpenFile(d.Device, os.O_WRONLY|os.O_SYNC, 0)
	require.NoError(d.t, err)
	_, err = device.WriteAt(data, offset)
	require.NoError(d.t, errors.Join(err, device.Close()))
}

// Format gives it a file system that holds some files.
func (d *Disk) Format(files map[string]string) {
	d.t.Helper()
	dir := d.t.TempDir()
	for name, content := range files {
		require.NoError(d.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	d.run("mkfs.ext4", "-q", "-d", dir, d.Device)
}

// Hash sums up every byte of it.
func (d *Disk) Hash() [sha256.Size]byte {
	d.t.Helper()
	data, err := os.ReadFile(d.Device)
	require.NoError(d.t, err)
	return sha256.Sum256(data)
}

// Mounts lists where it is mounted, outside containers.
func (d *Disk) Mounts() []string {
	output, _ := exec.Command("findmnt", "--list", "--noheadings", "--output", "TARGET", "--source", d.Device).Output() // it fails if there is none
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
}

// Unmount ends those mounts, as the end of its machine would.
func (d *Disk) Unmount() {
	for _, dir := range d.Mounts() {
		_ = exec.Command("umount", "--lazy", dir).Run() // it may have gone meanwhile
	}
}

// Plug has a host list the disk under a serial number. From then on the host's lsblk lists no other kind of device.
func (d *Disk) Plug(host *sshtest.Server, serial string) error {
	dir := filepath.Join(host.Home, "disks")
	if err := os.Mkdir(dir, 0o700); err == nil {
		if err := host.Install("lsblk", `[ "$*" = "-dnpo NAME,SERIAL" ] || exit 1; cat "$HOME"/disks/* 2>/dev/null; :`); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, serial), []byte(d.Device+" "+serial+"\n"), 0o600)
}

// Unplug undoes Plug.
func Unplug(host *sshtest.Server, serial string) error {
	return os.Remove(filepath.Join(host.Home, "disks", serial))
}
