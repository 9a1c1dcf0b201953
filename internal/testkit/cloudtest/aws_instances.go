package cloudtest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

type awsDetails struct{ token, zone string }

func (a *aws) runInstances(r *request) reply {
	form := r.form()
	details := awsDetails{token: form.Get("ClientToken"), zone: strings.TrimPrefix(form.Get("NetworkInterface.1.SubnetId"), "subnet-")}
	if answer, replayed := a.replay(r, details); replayed {
		return answer
	}
	userData, err := base64.StdEncoding.DecodeString(form.Get("UserData"))
	disk, _ := strconv.Atoi(form.Get("BlockDeviceMapping.1.Ebs.VolumeSize"))
	group := a.groups[strings.TrimPrefix(form.Get("NetworkInterface.1.SecurityGroupId.1"), "sg-")]
	if err != nil || disk < 75 || len(details.token) > 64 || group == nil || !group.hasRule || !slices.Contains(awsZones, details.zone) {
		return ec2Error(http.StatusBadRequest, "InvalidParameterValue")
	}
	offer, ok := a.offer(func(o Offer) bool { return awsType(o) == form.Get("InstanceType") })
	if !ok {
		return a.refuse(Create, SoldOut)
	}
	name := ""
	for i := 1; form.Has(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i)); i++ {
		if form.Get(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i)) == "Name" {
			name = form.Get(fmt.Sprintf("TagSpecification.1.Tag.%d.Value", i))
		}
	}
	m := a.add(name, offer, form.Get("InstanceMarketOptions.MarketType") == "spot", r, string(userData))
	m.aws = details
	return launched(m)
}

// replay honours a client token, which binds only within a zone.
func (a *aws) replay(r *request, details awsDetails) (reply, bool) {
	for _, m := range a.machines {
		switch {
		case m.aws != details || details.token == "":
		case m.Request != string(r.body):
			return ec2Error(http.StatusBadRequest, "IdempotentParameterMismatch"), true
		case !m.deleted.IsZero():
			return ec2Error(http.StatusBadRequest, "IdempotentInstanceTerminated"), true
		default:
			return launched(m), true
		}
	}
	return reply{}, false
}

func launched(m *machine) reply {
	return xmlReply("<instancesSet><item><instanceId>%s</instanceId><instanceState><name>pending</name></instanceState></item></instancesSet>", m.ID)
}

func (a *aws) state(m *machine) string {
	switch {
	case a.gone(m):
		return "terminated"
	case !m.deleted.IsZero():
		return "shutting-down"
	case a.booted(m):
		return "running"
	}
	return "pending"
}

func (a *aws) reservation(m *machine) string {
	item := fmt.Sprintf("<instanceId>%s</instanceId><instanceState><name>%s</name></instanceState><placement><availabilityZone>%s</availabilityZone></placement>"+
		"<tagSet><item><key>Name</key><value>%s</value></item></tagSet>", m.ID, a.state(m), cmp.Or(m.aws.zone, awsZones[0]), html.EscapeString(m.Name))
	if a.state(m) == "running" {
		item += "<ipAddress>" + m.address + "</ipAddress><privateIpAddress>" + m.address + "</privateIpAddress>"
	}
	if m.reclaimed {
		item += "<stateReason><code>Server.SpotInstanceTermination</code><message>Spot instance termination</message></stateReason>"
	}
	return "<instancesSet><item>" + item + "</item></instancesSet>"
}

// named also finds terminated instances, which linger.
func (a *aws) named(r *request) *machine {
	for _, m := range a.shown() {
		if m.ID == r.form().Get("InstanceId.1") {
			return m
		}
	}
	return nil
}

func (a *aws) get(r *request) reply {
	if m := a.named(r); m != nil {
		return xmlPage(r, "reservationSet", []string{a.reservation(m)})
	}
	return ec2Error(http.StatusBadRequest, "InvalidInstanceID.NotFound")
}

func (a *aws) list(r *request) reply {
	var items []string
	for _, m := range a.shown() {
		matches, _ := path.Match(cmp.Or(strings.Join(r.filter("tag:Name"), ""), "*"), m.Name) // a bad pattern matches nothing
		if states := r.filter("instance-state-name"); matches && (states == nil || slices.Contains(states, a.state(m))) {
			items = append(items, a.reservation(m))
		}
	}
	return xmlPage(r, "reservationSet", items)
}

func (a *aws) terminate(r *request) reply {
	m := a.named(r)
	if m == nil {
		return ec2Error(http.StatusBadRequest, "InvalidInstanceID.NotFound")
	}
	m.destroy()
	return xmlReply("<instancesSet><item><instanceId>%s</instanceId></item></instancesSet>", m.ID)
}
