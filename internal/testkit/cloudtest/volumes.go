package cloudtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/internal/cloud"
)

// VolumeTypes are the providers that have volumes.
var VolumeTypes = []cloud.Type{cloud.AWS, cloud.RunPod}

// Volume is one that a Cloud has made.
type Volume struct {
	ID, Name string
	// Zone is AWS's zone, or RunPod's data centre.
	Zone   string
	SizeGB int
	// Serial is that of its block device, on AWS.
	Serial string
	// Snapshot is what AWS restored it from.
	Snapshot string
	// Machines have the IDs of those that hold it.
	Machines []string
	// Forced counts the times that it was torn from a machine: by a forced detach, or by being deleted under a pod.
	Forced int
	// Request is the body of its create.
	Request string
}

type volume struct {
	Volume
	created, deleted time.Time
	holds            []*hold
	// busy has its machine refuse to let go.
	busy bool
}

// hold is one machine's use of a volume.
type hold struct {
	machine      *machine
	device, path string
	began, ended time.Time
	forced, told bool
}

// volumeNumbers keeps IDs unique across Clouds, as they are across accounts.
var volumeNumbers atomic.Int64

func (c *Cloud) addVolume(v Volume) *volume {
	number := volumeNumbers.Add(1)
	v.ID = fmt.Sprintf("nv%08d", number)
	if c.Type == cloud.AWS {
		v.ID = fmt.Sprintf("vol-0%016x", 0xa000+number)
		v.Serial = strings.Replace(v.ID, "-", "", 1)
	}
	made := &volume{Volume: v, created: time.Now()}
	c.volumes = append(c.volumes, made)
	return made
}

// done reports whether a step that began at that time has had its VolumeTime, which RunPod does without.
func (c *Cloud) done(began time.Time) bool {
	return c.Type == cloud.RunPod || time.Since(began) >= c.options.VolumeTime
}

func (c *Cloud) volumeGone(v *volume) bool { return !v.deleted.IsZero() && c.done(v.deleted) }

// settleVolumes ends the holds whose time is up or whose machine is gone, and calls the hooks.
func (c *Cloud) settleVolumes() {
	for _, v := range c.volumes {
		v.holds = slices.DeleteFunc(v.holds, func(h *hold) bool {
			over := c.gone(h.machine) || c.volumeGone(v) || !h.ended.IsZero() && c.done(h.ended) && (!v.busy || h.forced)
			hook := c.options.OnAttach
			switch {
			case over && h.told:
				hook = c.options.OnDetach
			case over, h.told, !c.done(h.began), c.options.SSH && h.machine.Host == nil:
				return over
			}
			if h.told = true; hook != nil {
				hook(v.Volume, h.machine.Machine, h.path)
			}
			return over
		})
	}
}

// findVolume returns a volume that is not gone, or nil.
func (c *Cloud) findVolume(id string) *volume {
	for _, v := range c.volumes {
		if v.ID == id && !c.volumeGone(v) {
			return v
		}
	}
	return nil
}

// shownVolumes are those that a description or a listing may mention.
func (c *Cloud) shownVolumes() []*volume {
	return slices.DeleteFunc(slices.Clone(c.volumes), func(v *volume) bool { return c.volumeGone(v) || time.Since(v.created) < c.options.HiddenFor })
}

func (c *Cloud) snapshotVolumes(keep func(*volume) bool) []Volume {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settleVolumes()
	var kept []Volume
	for _, v := range c.volumes {
		snapshot := v.Volume
		for _, h := range v.holds {
			snapshot.Machines = append(snapshot.Machines, h.machine.ID)
		}
		if keep(v) {
			kept = append(kept, snapshot)
		}
	}
	return kept
}

// Volumes are those that are billed now, oldest first, whether or not the API shows them yet.
func (c *Cloud) Volumes() []Volume {
	return c.snapshotVolumes(func(v *volume) bool { return !c.volumeGone(v) })
}

// VolumeHistory is every volume that was ever made, oldest first.
func (c *Cloud) VolumeHistory() []Volume {
	return c.snapshotVolumes(func(*volume) bool { return true })
}

// Region is the one in which the Cloud has its machines and volumes.
func (c *Cloud) Region() string {
	return map[cloud.Type]string{cloud.AWS: awsRegion, cloud.RunPod: runpodCenter}[c.Type]
}

// PlantVolume adds a volume, as someone else with the account might, and returns its ID. It has 100 GB in the first zone unless v says otherwise.
func (c *Cloud) PlantVolume(v Volume) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	v.Zone, v.SizeGB = cmp.Or(v.Zone, map[cloud.Type]string{cloud.AWS: awsZones[0]}[c.Type], runpodCenter), cmp.Or(v.SizeGB, 100)
	planted := c.addVolume(v)
	planted.created = time.Time{}
	return planted.ID
}

// DestroyVolume deletes a volume behind Berth's back.
func (c *Cloud) DestroyVolume(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findVolume(id).deleted = time.Now().Add(-c.options.VolumeTime)
}

// ResizeVolume changes a volume's size behind Berth's back.
func (c *Cloud) ResizeVolume(id string, sizeGB int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findVolume(id).SizeGB = sizeGB
}

// SetBusy says whether a disk's machine holds up every detach that is not forced, as it does while the disk is mounted.
func (c *Cloud) SetBusy(id string, busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findVolume(id).busy = busy
}
