package cloudtest

import (
	"net/http"
	"path"
	"slices"
	"time"
)

func (p *runpod) routeVolumes(r *request) (Op, func(*request) reply) {
	switch {
	case r.at("POST", "/network-volumes"):
		return CreateVolume, p.createVolume
	case r.at("GET", "/network-volumes") && r.asks("cursor"):
		return ListVolumes, p.listVolumes
	case r.at("GET", "/network-volumes/*"):
		return GetVolume, p.getVolume
	case r.at("DELETE", "/network-volumes/*"):
		return DeleteVolume, p.deleteVolume
	}
	return "", nil
}

func networkVolume(v *volume) object {
	return object{"id": v.ID, "name": v.Name, "size": v.SizeGB, "dataCenter": v.Zone, "type": "STANDARD"}
}

// createVolume makes another each time, since names need not be unique.
func (p *runpod) createVolume(r *request) reply {
	body, ok := decode[struct {
		Name, DataCenter string
		Size             int
	}](r.body)
	switch {
	case !ok, body.Name == "", body.Size < 10, body.Size > 4096:
		return problem(http.StatusUnprocessableEntity, "Request validation failed.")
	case body.DataCenter != runpodCenter:
		return problem(http.StatusBadRequest, "data center "+body.DataCenter+" does not support network volumes")
	}
	return jsonReply(http.StatusCreated, networkVolume(p.addVolume(Volume{Name: body.Name, Zone: body.DataCenter, SizeGB: body.Size, Request: string(r.body)})))
}

func (p *runpod) getVolume(r *request) reply {
	for _, v := range p.shownVolumes() {
		if v.ID == r.PathValue("id") {
			return jsonReply(http.StatusOK, networkVolume(v))
		}
	}
	return problem(http.StatusNotFound, "resource not found")
}

func (p *runpod) listVolumes(r *request) reply {
	all := []object{}
	for _, v := range p.shownVolumes() {
		all = append(all, networkVolume(v))
	}
	volumes, next := page(all, r.FormValue("cursor"))
	return jsonReply(http.StatusOK, object{"networkVolumes": volumes, "pagination": object{"nextCursor": orNull(next), "hasNextPage": next != ""}})
}

// deleteVolume assumes the worst: it does not ask whether a pod has the volume.
func (p *runpod) deleteVolume(r *request) reply {
	v := p.findVolume(r.PathValue("id"))
	if v == nil {
		return problem(http.StatusNotFound, "resource not found")
	}
	v.deleted, v.Forced = time.Now(), v.Forced+len(v.holds)
	return reply{status: http.StatusNoContent}
}

type podMount struct{ VolumeID, Path string }

// toMount returns a new pod's volume, if it has one, or else a refusal with a status.
func (p *runpod) toMount(mounts []podMount, pool string, centers []string) (*volume, reply) {
	if len(mounts) == 0 {
		return nil, reply{}
	}
	switch v := p.findVolume(mounts[0].VolumeID); {
	case len(mounts) > 1, !path.IsAbs(mounts[0].Path):
		return nil, problem(http.StatusUnprocessableEntity, "Request validation failed.")
	case v == nil:
		return nil, problem(http.StatusNotFound, "network volume not found")
	case pool != "SECURE", !slices.Equal(centers, []string{v.Zone}):
		return nil, problem(http.StatusBadRequest, "the pod must be in the data center of its network volume")
	default:
		return v, reply{}
	}
}

func (p *runpod) mountsOf(m *machine) object {
	for _, v := range p.volumes {
		if i := slices.IndexFunc(v.holds, func(h *hold) bool { return h.machine == m }); i >= 0 {
			return object{"network": []object{{"volumeId": v.ID, "path": v.holds[i].path}}}
		}
	}
	return object{}
}
