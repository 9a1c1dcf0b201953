package cloudtest

import (
	"net/http"
	"slices"
	"strconv"
)

const runpodCenter = "EU-RO-1"

type runpod struct {
	*Cloud
	registries []object
}

func (p *runpod) route(r *request) (Op, func(*request) reply) {
	switch {
	case r.at("GET", "/catalog/gpus") && r.asks("include", "product", "count", "cloud"):
		return Offers, p.catalog
	case r.at("GET", "/registries"):
		return Setup, func(*request) reply { return jsonReply(http.StatusOK, object{"registries": p.registries}) }
	case r.at("POST", "/registries"):
		return Setup, p.addRegistry
	case r.at("POST", "/pods"):
		return Create, p.create
	case r.at("GET", "/pods") && r.asks("limit", "cursor"):
		return List, p.list
	case r.at("GET", "/pods/*"):
		return Get, p.get
	case r.at("DELETE", "/pods/*"):
		return Delete, p.remove
	}
	return p.routeVolumes(r)
}

func (p *runpod) authorized(r *request) bool { return r.bearer() }

func problem(status int, detail string) reply {
	return jsonReply(status, object{"title": http.StatusText(status), "status": status, "detail": detail})
}

func (p *runpod) refuse(_ Op, fault Fault) reply {
	switch fault {
	case Throttle:
		answer := problem(http.StatusTooManyRequests, "rate limit exceeded for the minute window")
		answer.header = map[string]string{"Retry-After": "1"}
		return answer
	case SoldOut:
		return problem(http.StatusBadRequest, "There are no longer any instances available with the requested specifications.")
	case OverQuota:
		return problem(http.StatusPaymentRequired, "insufficient balance")
	}
	return problem(http.StatusUnauthorized, "invalid bearer token")
}

// runpodGPU has a parenthesis that tells offers apart and leaves the GPU's name alone.
func runpodGPU(o Offer) string { return "NVIDIA H100 80GB HBM3 (" + strconv.Itoa(o.Number) + ")" }

func (p *runpod) catalog(r *request) reply {
	if r.FormValue("include") != "AVAILABILITY" || r.FormValue("product") != "POD" {
		return problem(http.StatusBadRequest, "include and product need each other")
	}
	gpus := []object{}
	for _, o := range p.options.Offers {
		if r.FormValue("count") != strconv.Itoa(o.GPUs) {
			continue
		}
		gpus = append(gpus, object{
			"id": runpodGPU(o), "name": "H100 SXM", "manufacturer": "NVIDIA", "memory": 80, "secure": true, "community": false,
			"price": object{"secure": o.Price / float64(o.GPUs), "community": 0}, "maxCount": object{"secure": 8, "community": 0},
			"availability": "LOW", "dataCenters": []object{{"id": runpodCenter, "name": "Romania", "availability": "LOW"}},
			"cudaVersions": []object{{"version": "12.8", "available": true}, {"version": "12.4", "available": true}, {"version": "13.0", "available": false}},
		})
	}
	return jsonReply(http.StatusOK, object{"gpus": gpus})
}

func (p *runpod) addRegistry(r *request) reply {
	body, ok := decode[struct{ Name, Username, Password string }](r.body)
	if !ok || body.Password == "" {
		return problem(http.StatusUnprocessableEntity, "Request validation failed.")
	}
	registry := object{"id": "registry-" + strconv.Itoa(len(p.registries)), "name": body.Name}
	p.registries = append(p.registries, registry)
	return jsonReply(http.StatusCreated, registry)
}

func (p *runpod) create(r *request) reply {
	body, ok := decode[struct {
		Name, Image, Cloud, Registry string
		GPU                          struct {
			ID, MinCudaVersion                      string
			Count, MinRAMPerGPU, MinVcpuCountPerGPU int
		}
		DataCenterIDs, Ports, Entrypoint, Cmd []string
		Disk                                  int
		StartSSH                              bool
		Env                                   map[string]string
		Mounts                                struct{ Network []podMount }
	}](r.body)
	if !ok || body.Image == "" || !slices.Contains(body.Ports, "22/tcp") || len(r.body) > 102400 {
		return problem(http.StatusUnprocessableEntity, "Request validation failed.")
	}
	if body.Image == MissingImage {
		return jsonReply(http.StatusUnprocessableEntity, object{"status": 422, "detail": "Request validation failed.", "errors": []string{"image: " + missingManifest}})
	}
	mounted, refusal := p.toMount(body.Mounts.Network, body.Cloud, body.DataCenterIDs)
	if refusal.status != 0 {
		return refusal
	}
	offer, ok := p.offer(func(o Offer) bool { return runpodGPU(o) == body.GPU.ID && o.GPUs == body.GPU.Count })
	if !ok || !slices.Equal(body.DataCenterIDs, []string{runpodCenter}) {
		return p.refuse(Create, SoldOut)
	}
	m := p.add(body.Name, offer, false, r, body.Env["BERTH_PUBLIC_KEY"])
	if mounted != nil {
		mounted.holds = append(mounted.holds, &hold{machine: m, path: body.Mounts.Network[0].Path})
	}
	return jsonReply(http.StatusCreated, object{"id": m.ID, "name": m.Name, "status": "PROVISIONING", "ssh": object{"direct": nil}, "runtime": nil})
}

// describe gives each of the two forms of address to every other pod.
func (p *runpod) describe(m *machine) object {
	pod := object{"id": m.ID, "name": m.Name, "status": "RUNNING", "cost": m.price, "ssh": object{"direct": nil}, "runtime": object{}, "mounts": p.mountsOf(m)}
	switch {
	case m.reclaimed:
		pod["status"] = "EXITED"
	case !p.booted(m):
	case m.ID[len(m.ID)-1]%2 == 0:
		pod["ssh"] = object{"direct": object{"host": m.address, "port": p.sshPort, "username": "root"}}
	default:
		pod["runtime"] = object{"ports": []object{{"private": 22, "public": p.sshPort, "ip": m.address, "type": "tcp"}}}
	}
	return pod
}

func (p *runpod) get(r *request) reply {
	if m := p.find(r.PathValue("id")); m != nil {
		return jsonReply(http.StatusOK, p.describe(m))
	}
	return problem(http.StatusNotFound, "resource not found")
}

func (p *runpod) list(r *request) reply {
	all := []object{}
	for _, m := range p.shown() {
		if !p.gone(m) {
			all = append(all, p.describe(m))
		}
	}
	pods, next := page(all, r.FormValue("cursor"))
	return jsonReply(http.StatusOK, object{"pods": pods, "pagination": object{"nextCursor": orNull(next), "hasNextPage": next != ""}})
}

func (p *runpod) remove(r *request) reply {
	m := p.find(r.PathValue("id"))
	if m == nil {
		return problem(http.StatusNotFound, "resource not found")
	}
	m.destroy()
	return reply{status: http.StatusNoContent}
}
