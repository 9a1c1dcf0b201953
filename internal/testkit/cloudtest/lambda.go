package cloudtest

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type lambda struct {
	*Cloud
	keys map[string]string // by name
}

func (l *lambda) route(r *request) (Op, func(*request) reply) {
	switch {
	case !r.asks():
	case r.at("GET", "/instance-types"):
		return Offers, l.types
	case r.at("GET", "/ssh-keys"):
		return Setup, l.listKeys
	case r.at("POST", "/ssh-keys"):
		return Setup, l.addKey
	case r.at("POST", "/instance-operations/launch"):
		return Create, l.launch
	case r.at("GET", "/instances"):
		return List, l.list
	case r.at("GET", "/instances/*"):
		return Get, l.get
	case r.at("POST", "/instance-operations/terminate"):
		return Delete, l.terminate
	}
	return "", nil
}

func (l *lambda) authorized(r *request) bool {
	return r.bearer() && !strings.HasPrefix(r.UserAgent(), "Go-http-client")
}

func lambdaError(status int, code string) reply {
	return jsonReply(status, object{"error": object{"code": code, "message": "The request failed with " + code}})
}

func (l *lambda) refuse(_ Op, fault Fault) reply {
	switch fault {
	case Throttle:
		answer := lambdaError(http.StatusTooManyRequests, "global/rate-limited")
		answer.header = map[string]string{"Retry-After": "1"}
		return answer
	case SoldOut:
		return lambdaError(http.StatusBadRequest, "instance-operations/launch/insufficient-capacity")
	case OverQuota:
		return lambdaError(http.StatusBadRequest, "global/quota-exceeded")
	}
	return lambdaError(http.StatusUnauthorized, "global/invalid-api-key")
}

func lambdaType(o Offer) string { return fmt.Sprintf("gpu_%dx_h100_%d", o.GPUs, o.Number) }

func (l *lambda) types(*request) reply {
	types := object{}
	for _, o := range l.options.Offers {
		types[lambdaType(o)] = object{
			"instance_type": object{
				"name": lambdaType(o), "gpu_description": "H100 (80 GB SXM5)", "price_cents_per_hour": math.Round(o.Price * 100),
				"specs": object{"vcpus": 16, "memory_gib": 64, "storage_gib": 900, "gpus": o.GPUs},
			},
			"regions_with_capacity_available": []object{{"name": "us-west-1", "description": "California"}},
		}
	}
	return jsonReply(http.StatusOK, object{"data": types})
}

func (l *lambda) listKeys(*request) reply {
	keys := []object{}
	for name, key := range l.keys {
		keys = append(keys, object{"id": name, "name": name, "public_key": key})
	}
	return jsonReply(http.StatusOK, object{"data": keys})
}

func (l *lambda) addKey(r *request) reply {
	body, ok := decode[struct {
		Name string
		Key  string `json:"public_key"`
	}](r.body)
	if !ok || body.Key == "" || l.keys[body.Name] != "" {
		return lambdaError(http.StatusBadRequest, "global/invalid-parameters")
	}
	l.keys[body.Name] = body.Key
	return jsonReply(http.StatusOK, object{"data": object{"id": body.Name, "name": body.Name, "public_key": body.Key}})
}

var lambdaTagKey = regexp.MustCompile(`^[a-z][a-z0-9-:]+$`)

func (l *lambda) launch(r *request) reply {
	type tag struct{ Key, Value string }
	body, ok := decode[struct {
		Region   string   `json:"region_name"`
		Type     string   `json:"instance_type_name"`
		Keys     []string `json:"ssh_key_names"`
		UserData string   `json:"user_data"`
		Name     string
		Tags     []tag
	}](r.body)
	badTag := slices.ContainsFunc(body.Tags, func(t tag) bool { return !lambdaTagKey.MatchString(t.Key) || len(t.Value) > 128 })
	if !ok || badTag || len(body.Keys) != 1 || l.keys[body.Keys[0]] == "" || len(body.Name) > 64 {
		return lambdaError(http.StatusBadRequest, "global/invalid-parameters")
	}
	offer, ok := l.offer(func(o Offer) bool { return lambdaType(o) == body.Type })
	if !ok || body.Region != "us-west-1" {
		return l.refuse(Create, SoldOut)
	}
	m := l.add(body.Name, offer, false, r, l.keys[body.Keys[0]])
	return jsonReply(http.StatusOK, object{"data": object{"instance_ids": []string{m.ID}}})
}

func (l *lambda) describe(m *machine) object {
	instance := object{
		"id": m.ID, "name": m.Name, "status": "booting", "region": object{"name": "us-west-1"},
		"instance_type": object{"price_cents_per_hour": math.Round(m.price * 100)},
	}
	switch {
	case !m.deleted.IsZero():
		instance["status"] = "terminating"
	case m.reclaimed:
		instance["status"] = "preempted"
	case l.booted(m):
		instance["status"], instance["ip"], instance["private_ip"] = "active", m.address, m.address
	case l.options.BootsUnhealthy:
		instance["status"] = "unhealthy"
	}
	return instance
}

func (l *lambda) get(r *request) reply {
	if m := l.find(r.PathValue("id")); m != nil {
		return jsonReply(http.StatusOK, object{"data": l.describe(m)})
	}
	return lambdaError(http.StatusNotFound, "global/object-does-not-exist")
}

func (l *lambda) list(*request) reply {
	instances := []object{}
	for _, m := range l.shown() {
		if !l.gone(m) {
			instances = append(instances, l.describe(m))
		}
	}
	return jsonReply(http.StatusOK, object{"data": instances})
}

func (l *lambda) terminate(r *request) reply {
	body, ok := decode[struct {
		IDs []string `json:"instance_ids"`
	}](r.body)
	if !ok || len(body.IDs) != 1 {
		return lambdaError(http.StatusBadRequest, "global/invalid-parameters")
	}
	m := l.find(body.IDs[0])
	if m == nil {
		return lambdaError(http.StatusNotFound, "global/object-does-not-exist")
	}
	m.destroy()
	return jsonReply(http.StatusOK, object{"data": object{"terminated_instances": []object{l.describe(m)}}})
}
