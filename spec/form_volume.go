package spec

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec/internal/document"
)

const (
	// A machine takes only so many disks, and each name of each rank is looked up.
	maxNamedMounts  = 16
	maxAlternatives = 16
)

var mountedName = withReferences(inVolume, lineText.then(func(v value, name string) string {
	if !validName.MatchString(substitute(name, referenceOpen, func(reference) string { return "0" })) {
		v.invalid("a volume's name", "write it as berth volume lists it, or start a path of the host with /")
	}
	return name
}))

var volumeChoice = func() form[VolumeChoice] {
	names := atMost(maxAlternatives, wordsOf(mountedName))
	return form[VolumeChoice]{
		read: func(v value) VolumeChoice { return choiceOf(names.read(v)) },
		write: func(c VolumeChoice) *document.Node {
			if !strings.Contains(string(c), ",") {
				return writeText(c)
			}
			return names.write(c.asWritten())
		},
		schema: names.schema,
	}
}()

var volumes = distinct(listOf(object[Volume]{
	name: "mount",
	keys: func(m *Volume) []key {
		return []key{
			field("name", &m.Name, volumeChoice, "A named volume, or several in different places, of which the job gets the one where it runs."),
			field("instance_path", &m.InstancePath, hostPath, "The path on the host."),
			field("path", &m.Path, absolutePath, "The path in the container."),
			field("optional", &m.Optional, boolean, "Whether the run may go to a machine that cannot mount a path of the host."),
		}
	},
	short: func(v value, m *Volume) {
		switch parts := strings.Split(v.Text, ":"); {
		case len(parts) != 2:
			v.invalid("a volume", "write NAME:/container/path or /host/path:/container/path, with no options after it")
		case !strings.Contains(parts[0], "/"):
			m.Name, m.Path = volumeChoice.read(v.part(parts[0])), absolutePath.read(v.part(parts[1]))
		default:
			m.InstancePath, m.Path = hostPath.read(v.part(parts[0])), absolutePath.read(v.part(parts[1]))
		}
	},
	shorten: func(m Volume) string {
		if m.Optional || m.Name != "" || strings.Contains(m.InstancePath+m.Path, ":") {
			return ""
		}
		return m.InstancePath + ":" + m.Path
	},
	check: checkMount,
}.form()), func(m Volume) string { return path.Clean(m.Path) }, "mount one volume at each path").then(checkNamedMounts)

func checkMount(v value, m *Volume) {
	switch {
	case m.Name == "" && m.InstancePath == "":
		v.require("instance_path", "give the path on the host, or a volume's name")
	case m.Name == "":
	case m.InstancePath != "":
		v.fail("a mount has a name or an instance_path, not both", "remove one of them")
	case m.Optional:
		v.fail("a named volume cannot be optional", "remove optional, or list other volumes in name")
	case m.Path != "" && path.Clean(m.Path) == "/":
		v.fail("a volume cannot be mounted at /", "give a folder, such as /data")
	}
	if m.Path == "" {
		v.require("path", "give the path in the container")
	}
}

func checkNamedMounts(v value, mounts []Volume) []Volume {
	var seen []string
	count := 0
	for i, item := range v.list() {
		if mounts[i].Name == "" {
			continue
		}
		if count++; count > maxNamedMounts {
			item.fail("a run mounts at most "+formatNumber(maxNamedMounts)+" named volumes", "mount fewer")
			break
		}
		for _, name := range mounts[i].Name.asWritten() {
			if slices.Contains(seen, name) {
				item.fail("volume "+quote(name)+" is mounted twice", "mount each volume at one path")
			}
			seen = append(seen, name)
		}
	}
	return mounts
}

// cleanupDuration takes off, like 0, for never.
var cleanupDuration = form[Duration]{
	read:   func(v value) Duration { return max(valueOr(limit(0).read(v), 0), 0) },
	write:  duration(0).write,
	schema: limit(0).schema,
}.then(func(v value, d Duration) Duration {
	if _, bare := quantity.Number(v.Text); bare && v.Unquoted && d > 0 && d.Std() < time.Hour {
		v.warn("a bare number is seconds, so the data is deleted after "+d.String()+" unused", "give its unit, as in "+v.Text+"d")
	}
	return d
})

var providerName = matching(`^[A-Za-z0-9][\w.-]{0,127}$`, "a provider's name or ID", "write it as the provider shows it")

var volumeObject = object[VolumeConfig]{
	name: string(TypeVolume),
	keys: func(c *VolumeConfig) []key {
		keys := []key{
			field("type", &c.Type, namedType, "What this file describes."),
			field("name", &c.Name, nameForm, "The name by which runs mount it."),
			field("backend", &c.Backend, backendName, "The backend that keeps it: aws or runpod."),
			field("region", &c.Region, providerName, "Its region, to which it confines the runs that mount it."),
			field("availability_zone", &c.AvailabilityZone, providerName, "A disk's zone. The default is one that the backend chooses."),
			field("size", &c.Size, size, "The size of a new volume, rounded up to whole GB."),
			field("volume_id", &c.VolumeID, providerName, "The provider's ID of an existing volume, which Berth never formats or deletes."),
			field("auto_cleanup_duration", &c.AutoCleanupDuration, cleanupDuration, "How long it may go unused before it is deleted with its data. The default is off."),
			field("tags", &c.Tags, tags, "Labels for a new volume, where the provider has them."),
		}
		for _, name := range []string{"claim_name", "storage_class_name", "access_modes", "read_only"} {
			keys = append(keys, unsupported(name, "Kubernetes volumes", "use a volume of aws or runpod, or a path of the host"))
		}
		return keys
	},
	check: func(v value, c *VolumeConfig) {
		v.require("backend", "name the backend, such as aws or runpod")
		v.require("region", "name the region, such as eu-west-1")
		switch {
		case v.has("volume_id") && c.AutoCleanupDuration > 0:
			v.get("auto_cleanup_duration").key().fail("Berth never deletes a volume that it did not make", "remove auto_cleanup_duration")
		case v.lacks("volume_id") && v.lacks("size"):
			v.require("size", "give the size of a new volume, or the volume_id of an existing one")
		case v.lacks("volume_id") && v.has("size") && c.Size == 0 && v.reader.failures == 0:
			v.get("size").fail("a volume cannot have a size of 0", "write it like 100GB")
		}
	},
}
