package cloudtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// MissingImage is in no registry. Vast.ai rents a machine for it all the same.
const MissingImage = "registry.example/mistyped:1"

const missingManifest = "manifest for " + MissingImage + " not found: manifest unknown"

type vast struct {
	*Cloud
	searchable map[Offer]row
}

func (v *vast) route(r *request) (Op, func(*request) reply) {
	switch {
	case r.at("POST", "/api/v0/bundles/"):
		return Offers, v.search
	case r.at("PUT", "/api/v0/asks/*/"):
		return Create, v.create
	case r.at("GET", "/api/v0/instances/*/"):
		return Get, v.get
	case r.at("GET", "/api/v1/instances/") && r.asks("limit", "select_filters", "after_token"):
		return List, v.list
	case r.at("DELETE", "/api/v0/instances/*/"):
		return Delete, v.remove
	}
	return "", nil
}

func (v *vast) authorized(r *request) bool { return r.bearer() }

func vastError(status int, code, message string) reply {
	return jsonReply(status, object{"success": false, "error": code, "msg": message})
}

func (v *vast) refuse(op Op, fault Fault) reply {
	switch {
	case fault == Throttle:
		return reply{status: http.StatusTooManyRequests, body: "API requests too frequent"}
	case fault == SoldOut:
		return vastError(http.StatusNotFound, "invalid_args", "error 404/3603: no_such_ask Instance type by id 1 is not available.")
	case fault == OverQuota:
		return vastError(http.StatusBadRequest, "insufficient_credit", "Your account lacks credit")
	case op == Offers:
		return vastError(http.StatusNotFound, "auth_error", "Invalid user key")
	}
	return vastError(http.StatusUnauthorized, "auth_error", "Invalid user key")
}

// taken reports whether the one machine behind an offer is rented.
func (v *vast) taken(offer Offer) bool {
	return slices.ContainsFunc(v.billed(), func(m Machine) bool { return m.Offer == offer.Number })
}

func (v *vast) create(r *request) reply {
	body, ok := decode[struct {
		ClientID                             string `json:"client_id"`
		ImageLogin                           string `json:"image_login"`
		CancelUnavail                        bool   `json:"cancel_unavail"`
		Image, Label, Runtype, Onstart, User string
		Disk, Price                          float64
		Args                                 []string
		Env                                  map[string]string
	}](r.body)
	args := strings.Join(body.Args, " ")
	if !ok || body.Image == "" || body.Disk < 8 || len(args)+len(body.Onstart) > 4096 || body.Env["-p 22:22"] == "" {
		return vastError(http.StatusBadRequest, "invalid_args", "invalid arguments")
	}
	offer, ok := v.offer(func(o Offer) bool { return strconv.Itoa(o.Number) == r.PathValue("id") })
	if !ok || v.taken(offer) {
		return v.refuse(Create, SoldOut)
	}
	m := v.add(body.Label, offer, body.Price > 0, r, args)
	if m.Spot && body.Price < offer.Price/2 { // a losing bid leaves a stopped instance
		m.reclaimed = true
		m.powerOff()
	}
	return jsonReply(http.StatusOK, object{"success": !m.reclaimed, "new_contract": json.Number(m.ID)})
}

func (v *vast) describe(m *machine) object {
	instance := object{
		"id": json.Number(m.ID), "label": orNull(m.Name), "actual_status": nil, "cur_state": "running", "intended_status": "running",
		"is_bid": m.Spot, "dph_total": m.price, "geolocation": "Oslo, NO", "public_ipaddr": nil, "status_msg": "Pulling image\n",
		"ssh_host": "proxy.invalid", "ssh_port": 1,
	}
	switch {
	case m.reclaimed:
		instance["actual_status"], instance["cur_state"], instance["intended_status"] = "exited", "stopped", "stopped"
	case strings.Contains(m.Request, MissingImage):
		instance["actual_status"], instance["status_msg"] = "created", "Error response from daemon: "+missingManifest
	case m.Name == "notebook": // the spec's form, which live instances are not known to have
		instance["actual_status"], instance["public_ipaddr"], instance["ports"] = "running", m.address, []int{22}
	case v.booted(m):
		instance["actual_status"], instance["public_ipaddr"], instance["status_msg"] = "running", m.address+"\n", nil
		instance["ports"] = object{"22/tcp": []object{{"HostIp": "0.0.0.0", "HostPort": strconv.Itoa(v.sshPort)}}}
	}
	return instance
}

func (v *vast) get(r *request) reply {
	if m := v.find(r.PathValue("id")); m != nil {
		return jsonReply(http.StatusOK, object{"instances": v.describe(m)})
	}
	return jsonReply(http.StatusOK, object{"instances": nil})
}

func (v *vast) list(r *request) reply {
	filters, ok := decode[struct{ Label struct{ Eq string } }]([]byte(cmp.Or(r.FormValue("select_filters"), "{}")))
	if !ok {
		return vastError(http.StatusBadRequest, "invalid_args", "invalid filters")
	}
	all := []object{}
	for _, m := range v.shown() {
		if !v.gone(m) && (filters.Label.Eq == "" || filters.Label.Eq == m.Name) {
			all = append(all, v.describe(m))
		}
	}
	instances, next := page(all, r.FormValue("after_token"))
	return jsonReply(http.StatusOK, object{"success": true, "instances": instances, "next_token": orNull(next), "total_instances": len(all)})
}

func (v *vast) remove(r *request) reply {
	m := v.find(r.PathValue("id"))
	if m == nil {
		return vastError(http.StatusNotFound, "no_such_instance", "Instance not found")
	}
	m.destroy()
	return jsonReply(http.StatusOK, object{"success": true})
}
