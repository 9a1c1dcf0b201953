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
	details := awsDetails{token: form.Get("ClientToken"), zone: zoneOf(form.Get("NetworkInterface.1.SubnetId"))}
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
	spot := form.Get("InstanceMarketOptions.MarketType") == "spot"
	switch {
	case offer.NotSoldIn == details.zone:
		return ec2Error(http.StatusBadRequest, "Unsupported")
	case spot && slices.Contains(a.options.Denied, "CreateServiceLinkedRole"):
		return ec2Error(http.StatusForbidden, "AuthFailure.ServiceLinkedRoleCreationNotPermitted")
	case spot && offer.NoSpotQuota:
		return ec2Error(http.StatusBadRequest, "MaxSpotInstanceCountExceeded")
	case !spot && offer.NoQuota:
		return a.refuse(Create, OverQuota)
	}
	if a.tokens[details.token] = string(r.body); !ok || offer.SoldOutIn == details.zone {
		return a.refuse(Create, SoldOut)
	}
	m := a.add(r.nameTag(), offer, spot, r, string(userData))
	m.aws = details
	return launched(m)
}

func (r *request) nameTag() string {
	form := r.form()
	for i := 1; form.Has(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i)); i++ {
		if form.Get(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i)) == "Name" {
			return form.Get(fmt.Sprintf("TagSpecification.1.Tag.%d.Value", i))
		}
	}
	return ""
}

// selects applies the filter by name, if there is one.
func (r *request) selects(name string) bool {
	matches, _ := path.Match(cmp.Or(strings.Join(r.filter("tag:Name"), ""), "*"), name) // a bad pattern matches nothing
	return matches
}

// replay honours a client token. It assumes the worst: a launch that found no stock binds its token too, and in the whole region.
func (a *aws) replay(r *request, details awsDetails) (reply, bool) {
	if bound := a.tokens[details.token]; details.token != "" && bound != "" && bound != string(r.body) {
		return ec2Error(http.StatusBadRequest, "IdempotentParameterMismatch"), true
	}
	for _, m := range a.machines {
		switch {
		case m.aws != details || details.token == "":
		case !m.deleted.IsZero():
			return ec2Error(http.StatusBadRequest, "IdempotentInstanceTerminated"), true
		default:
			return launched(m), true
		}
	}
	return reply{}, false
}

func launched(m *machine) reply {
	return xmlReply("<instancesSet><item><instanceId>%s</instanceId><instanceState><name>pending</name></instanceState>"+
		"<placement><availabilityZone>%s</availabilityZone></placement></item></instancesSet>", m.ID, m.aws.zone)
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
		if states := r.filter("instance-state-name"); r.selects(m.Name) && (states == nil || slices.Contains(states, a.state(m))) {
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
