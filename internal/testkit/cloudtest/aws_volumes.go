package cloudtest

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	// gp3PerGBMonth makes 100 GB cost a cent an hour.
	gp3PerGBMonth = 0.073
	// reservedDevice is one that the image's block device mapping takes, though no volume shows there.
	reservedDevice = "/dev/sdf"
)

var (
	// volumeFields are the fields that each action implements.
	volumeFields = regexp.MustCompile(`^(\w+:(Action|Version)|` +
		`CreateVolume:(ClientToken|AvailabilityZone|Size|VolumeType|TagSpecification\.1\.(ResourceType|Tag\.\d+\.(Key|Value)))|` +
		`DescribeVolumes:(VolumeId\.1|Filter\..*|MaxResults|NextToken)|DeleteVolume:VolumeId|` +
		`AttachVolume:(VolumeId|InstanceId|Device)|DetachVolume:(VolumeId|InstanceId|Force))$`)
	deviceName = regexp.MustCompile(`^/dev/sd[b-z]$`)
)

func (a *aws) routeVolumes(r *request) (Op, func(*request) reply) {
	form := r.form()
	for field := range form {
		if !volumeFields.MatchString(form.Get("Action") + ":" + field) {
			return "", nil
		}
	}
	switch form.Get("Action") {
	case "CreateVolume":
		return CreateVolume, a.createVolume
	case "DeleteVolume":
		return DeleteVolume, a.withVolume(a.deleteVolume)
	case "AttachVolume":
		return Attach, a.withVolume(a.attach)
	case "DetachVolume":
		return Detach, a.withVolume(a.detach)
	}
	if form.Has("VolumeId.1") {
		return GetVolume, a.getVolume
	}
	return ListVolumes, a.listVolumes
}

func badRequest(code, format string, args ...any) reply {
	return ec2Refusal(http.StatusBadRequest, code, html.EscapeString(fmt.Sprintf(format, args...)))
}

func noVolume(id string) reply {
	return badRequest("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
}

func (a *aws) withVolume(handle func(*request, *volume) reply) func(*request) reply {
	return func(r *request) reply {
		if v := a.findVolume(r.form().Get("VolumeId")); v != nil {
			return handle(r, v)
		}
		return noVolume(r.form().Get("VolumeId"))
	}
}

func (a *aws) createVolume(r *request) reply {
	form := r.form()
	token, zone := "volume "+form.Get("ClientToken"), form.Get("AvailabilityZone")
	size, _ := strconv.Atoi(form.Get("Size"))
	switch bound := a.tokens[token]; {
	case bound != "" && bound != string(r.body):
		return ec2Error(http.StatusBadRequest, "IdempotentParameterMismatch")
	case bound != "":
		return xmlReply("%s", a.describeVolume(a.volumes[slices.IndexFunc(a.volumes, func(v *volume) bool { return v.Request == bound })]))
	case !slices.Contains(awsZones, zone):
		return badRequest("InvalidZone.NotFound", "The zone '%s' does not exist.", zone)
	case size < 1, size > 65536, len(form.Get("ClientToken")) > 64, form.Get("VolumeType") != "gp3":
		return ec2Error(http.StatusBadRequest, "InvalidParameterValue")
	}
	a.tokens[token] = string(r.body)
	return xmlReply("%s", a.describeVolume(a.addVolume(Volume{Name: r.nameTag(), Zone: zone, SizeGB: size, Request: string(r.body)})))
}

func (a *aws) volumeState(v *volume) string {
	switch {
	case !v.deleted.IsZero():
		return "deleting"
	case !a.done(v.created):
		return "creating"
	case len(v.holds) > 0:
		return "in-use"
	}
	return "available"
}

func (a *aws) describeVolume(v *volume) string {
	attachments := ""
	for _, h := range v.holds {
		state := "attaching"
		switch {
		case time.Since(h.began) < a.options.HiddenFor:
			continue
		case !h.ended.IsZero() && v.busy:
			state = "busy"
		case !h.ended.IsZero():
			state = "detaching"
		case h.told:
			state = "attached"
		}
		attachments += fmt.Sprintf("<item><instanceId>%s</instanceId><device>%s</device><status>%s</status></item>", h.machine.ID, h.device, state)
	}
	return fmt.Sprintf("<volumeId>%s</volumeId><size>%d</size><snapshotId>%s</snapshotId><availabilityZone>%s</availabilityZone><status>%s</status>"+
		"<volumeType>gp3</volumeType><attachmentSet>%s</attachmentSet><tagSet><item><key>Name</key><value>%s</value></item></tagSet>",
		v.ID, v.SizeGB, v.Snapshot, v.Zone, a.volumeState(v), attachments, html.EscapeString(v.Name))
}

func (a *aws) getVolume(r *request) reply {
	if r.form().Has("MaxResults") {
		return ec2Error(http.StatusBadRequest, "InvalidParameterCombination")
	}
	for _, v := range a.shownVolumes() {
		if v.ID == r.form().Get("VolumeId.1") {
			return xmlPage(r, "volumeSet", []string{a.describeVolume(v)})
		}
	}
	return noVolume(r.form().Get("VolumeId.1"))
}

// listVolumes includes machines' own disks, which bear their names.
func (a *aws) listVolumes(r *request) reply {
	all := a.shownVolumes()
	for _, m := range a.billed() {
		all = append(all, &volume{Volume: Volume{ID: "vol-root" + m.ID, Name: m.Name, Snapshot: "snap-image"}})
	}
	var items []string
	for _, v := range all {
		if r.selects(v.Name) {
			items = append(items, a.describeVolume(v))
		}
	}
	return xmlPage(r, "volumeSet", items)
}

func (a *aws) deleteVolume(_ *request, v *volume) reply {
	switch state := a.volumeState(v); state {
	case "in-use":
		return badRequest("VolumeInUse", "Volume %s is currently attached to %s", v.ID, v.holds[0].machine.ID)
	case "creating", "deleting":
		return badRequest("IncorrectState", "The volume '%s' is '%s'", v.ID, state)
	}
	v.deleted = time.Now()
	return xmlReply("<return>true</return>")
}

func (a *aws) attach(r *request, v *volume) reply {
	id, device := r.form().Get("InstanceId"), r.form().Get("Device")
	i := slices.IndexFunc(a.shown(), func(m *machine) bool { return m.ID == id })
	if i < 0 {
		return badRequest("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
	}
	m := a.shown()[i]
	taken := slices.ContainsFunc(a.volumes, func(other *volume) bool {
		return slices.ContainsFunc(other.holds, func(h *hold) bool { return h.machine == m && h.device == device })
	})
	switch {
	case a.state(m) != "running":
		return badRequest("IncorrectState", "Instance '%s' is not 'running'.", id)
	case v.Zone != cmp.Or(m.aws.zone, awsZones[0]):
		return badRequest("InvalidVolume.ZoneMismatch", "The volume '%s' is not in the same availability zone as instance '%s'", v.ID, id)
	case !deviceName.MatchString(device):
		return badRequest("InvalidParameterValue", "Value (%s) for parameter device is invalid.", device)
	case taken, device == reservedDevice:
		return badRequest("InvalidParameterValue", "Invalid value '%s' for unixDevice. Attachment point %[1]s is already in use", device)
	case len(v.holds) > 0:
		return badRequest("VolumeInUse", "%s is already attached to an instance", v.ID)
	case a.volumeState(v) != "available":
		return badRequest("IncorrectState", "%s is not 'available'.", v.ID)
	}
	v.holds = []*hold{{machine: m, device: device, began: time.Now()}}
	return xmlReply("<status>attaching</status>")
}

func (a *aws) detach(r *request, v *volume) reply {
	id := r.form().Get("InstanceId")
	switch {
	case len(v.holds) == 0:
		return badRequest("IncorrectState", "Volume '%s' is in the '%s' state.", v.ID, a.volumeState(v))
	case id != "" && id != v.holds[0].machine.ID:
		return badRequest("InvalidAttachment.NotFound", "The volume %s is not attached to instance %s", v.ID, id)
	}
	h := v.holds[0]
	if h.ended.IsZero() {
		h.ended = time.Now()
	}
	if r.form().Get("Force") == "true" && !h.forced {
		h.forced = true
		v.Forced++
	}
	return xmlReply("<status>detaching</status>")
}
