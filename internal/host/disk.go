package host

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Disk is a block device that a provider has attached to a host.
type Disk struct {
	// Serial is its serial number, by which alone it is found.
	Serial string
	// Patience is how long it may take to show.
	Patience time.Duration
}

// DiskIsBlank reports whether a disk has no signature, and reads like a new one wherever it is sampled. It writes nothing to it.
// It returns ErrStartFailed if the host cannot tell.
func (h *Host) DiskIsBlank(ctx context.Context, disk Disk) (bool, error) {
	got, err := h.withDisk(ctx, disk, "inspect_disk")
	return err == nil && strings.HasSuffix(strings.TrimSpace(got.output), "blank"), asStartFailure(err)
}

// MountDisk mounts a disk unless it is mounted, and returns where. It formats one that has no signature only if it is
// told that it is blank. It returns ErrStartFailed if the host cannot mount it.
func (h *Host) MountDisk(ctx context.Context, disk Disk, blank bool) (dir string, err error) {
	command := "mount_disk ''"
	if blank {
		command = "mount_disk blank"
	}
	got, err := h.withDisk(ctx, disk, command)
	dir, _ = got.first("dir")
	return dir, asStartFailure(err)
}

// UnmountDisk returns nil once all that was written is on the disk, and nothing on the host has it mounted.
func (h *Host) UnmountDisk(ctx context.Context, disk Disk) error {
	_, err := h.withDisk(ctx, disk, "unmount_disk")
	return err
}

// withDisk runs a function of scripts/disk.sh as root.
func (h *Host) withDisk(ctx context.Context, disk Disk, command string) (reply, error) {
	if !idPattern.MatchString(disk.Serial) {
		return reply{}, &failure{fmt.Sprintf("%q is not a disk's serial number", disk.Serial)}
	}
	inner := script("disk") + "serial=$1 patience=$2 dir=$3; begin; " + command
	return h.call(ctx, `(dir=$root/volumes/`+disk.Serial+`; say dir "$dir"; mkdir -p "$root/volumes" || exit
		set -- `+words("/bin/sh", "-c", inner, "disk", disk.Serial, strconv.Itoa(int(disk.Patience.Seconds())))+` "$dir"
		[ "$(id -u)" = 0 ] || set -- sudo -n "$@"
		"$@") </dev/null 2>&1`)
}
