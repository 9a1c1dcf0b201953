package runpod

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/cloud/rest"
)

type gpuRequest struct {
	ID      string `json:"id"`
	Count   int    `json:"count"`
	MinRAM  int    `json:"minRamPerGpu,omitempty"`
	MinCPUs int    `json:"minVcpuCountPerGpu,omitempty"`
	MinCUDA string `json:"minCudaVersion,omitempty"`
}

type createRequest struct {
	Name        string            `json:"name"`
	Image       string            `json:"image"`
	Registry    string            `json:"registry,omitempty"`
	Cloud       cloud             `json:"cloud"`
	GPU         gpuRequest        `json:"gpu"`
	DataCenters []string          `json:"dataCenterIds,omitempty"`
	Disk        int               `json:"disk"`
	Mounts      mounts            `json:"mounts,omitzero"`
	Ports       []string          `json:"ports"`
	StartSSH    bool              `json:"startSsh"`
	Env         map[string]string `json:"env"`
	Entrypoint  []string          `json:"entrypoint"`
	Cmd         []string          `json:"cmd"`
}

// Create starts a pod.
func (b *Backend) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	return b.CreateWithLogin(ctx, request, nil)
}

// CreateWithLogin is Create for an image that may be private.
func (b *Backend) CreateWithLogin(ctx context.Context, request backend.CreateRequest, auth *boot.Login) (backend.Machine, error) {
	body, err := podRequest(request)
	if err == nil && auth != nil {
		body.Registry, err = b.registerLogin(ctx, *auth, request.SSHPublicKey)
	}
	if backend.KindOf(err) == backend.Transient { // no pod has been asked for
		err = backend.Errorf(backend.Unavailable, "store the registry login: %w", err)
	}
	if err != nil {
		return backend.Machine{}, err
	}
	created, err := rest.Do[pod](ctx, b.api, rest.Call{Method: http.MethodPost, Path: "/pods", Body: body, Limits: b.limits, Once: true})
	if _, forbidden := rest.Failure(err, http.StatusForbidden); forbidden { // a pool that this account may not use
		return backend.Machine{}, backend.Errorf(backend.NoCapacity, "the key may not rent this offer: %w", err)
	}
	if err != nil {
		return backend.Machine{}, err
	}
	if created.ID == "" {
		return backend.Machine{}, backend.Errorf(backend.Transient, "the reply to a create names no pod")
	}
	return created.machine(), nil
}

func podRequest(request backend.CreateRequest) (createRequest, error) {
	key, err := boot.Key(request.SSHPublicKey)
	if err != nil {
		return createRequest{}, err
	}
	offer := request.Offer
	gpuID, ok := strings.CutPrefix(offer.InstanceType, instanceType("", offer.GPUCount))
	if !ok || offer.GPUCount < 1 || request.Image == "" {
		return createRequest{}, backend.Errorf(backend.Invalid, "a pod needs an image and one of RunPod's offers; got %q and %q", request.Image, offer.InstanceType)
	}
	perGPU := func(total float64) int { return int(math.Ceil(total / float64(offer.GPUCount))) }
	body := createRequest{
		Name: request.Name, Image: request.Image, Cloud: secureCloud, Disk: max(int(math.Ceil(offer.DiskGB)), minDiskGB),
		GPU:   gpuRequest{ID: gpuID, Count: offer.GPUCount, MinRAM: perGPU(offer.MemoryGB), MinCPUs: perGPU(float64(offer.CPUs)), MinCUDA: offer.CUDA},
		Ports: []string{"22/tcp"}, StartSSH: true, Env: map[string]string{"PUBLIC_KEY": key, boot.KeyVariable: key},
		Entrypoint: []string{"/bin/sh", "-c"}, Cmd: []string{boot.Script()},
	}
	switch offer.Region {
	case communityRegion:
		body.Cloud = communityCloud
	case anyRegion:
	default:
		body.DataCenters = []string{offer.Region}
	}
	body.Mounts, err = mountsOf(request)
	return body, err
}

type login struct {
	ID       string `json:"id,omitempty"`
	Name     string `json:"name"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// registerLogin returns the ID of a stored registry login. Its name is a salted digest of its content,
// so pods share one and a changed password gets another.
func (b *Backend) registerLogin(ctx context.Context, auth boot.Login, salt string) (string, error) {
	digest := sha256.Sum256([]byte(salt + "\x00" + auth.Username + "\x00" + auth.Password))
	want := login{Name: fmt.Sprintf("berth-%x", digest[:8]), Username: auth.Username, Password: auth.Password}
	stored, err := rest.Do[struct{ Registries []login }](ctx, b.api, rest.Call{Method: http.MethodGet, Path: "/registries", Limits: b.limits})
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(stored.Registries, func(l login) bool { return l.Name == want.Name }); i >= 0 {
		return stored.Registries[i].ID, nil
	}
	created, err := rest.Do[login](ctx, b.api,
		rest.Call{Method: http.MethodPost, Path: "/registries", Body: want, Limits: b.limits, Once: true, Secrets: []string{auth.Password}})
	return created.ID, err
}

type pod struct {
	ID           string
	Name         string
	Status       string
	Cost         float64
	DataCenterID string
	Mounts       mounts
	SSH          struct {
		Direct struct {
			Host     string
			Port     int
			Username string
		}
	}
	Runtime struct {
		Ports []struct {
			Private, Public int
			IP, Type        string
		}
	}
}

func (p pod) machine() backend.Machine {
	direct := p.SSH.Direct
	machine := backend.Machine{
		ID: p.ID, Name: p.Name, Region: p.DataCenterID, State: backend.Booting, Price: p.Cost,
		SSHHost: direct.Host, SSHPort: direct.Port, SSHUser: cmp.Or(direct.Username, "root"),
	}
	for _, port := range p.Runtime.Ports {
		if machine.SSHHost == "" && port.Private == 22 && !strings.EqualFold(port.Type, "http") {
			machine.SSHHost, machine.SSHPort = port.IP, port.Public
		}
	}
	switch p.Status {
	case "RUNNING":
		if machine.SSHHost != "" && machine.SSHPort != 0 {
			machine.State = backend.Running
		}
	case "EXITED", "ERROR":
		machine.State, machine.Message = backend.Failed, "the pod's status is "+p.Status
	case "TERMINATED":
		machine.State = backend.Gone
	}
	return machine
}

// Get describes a pod.
func (b *Backend) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	found, err := rest.Do[pod](ctx, b.api, rest.Call{Method: http.MethodGet, Path: "/pods/" + url.PathEscape(ref.ID), Limits: b.limits})
	switch {
	case notFound(err):
		return backend.Machine{ID: ref.ID, Region: ref.Region, State: backend.Gone}, nil
	case err != nil:
		return backend.Machine{}, err
	case found.ID == "":
		return backend.Machine{}, backend.Errorf(backend.Transient, "the reply does not describe pod %s", ref.ID)
	}
	return found.machine(), nil
}

func (b *Backend) pods(ctx context.Context) ([]pod, error) {
	return listAll(ctx, b, "/pods", url.Values{"limit": {"1000"}}, func(p page) []pod { return p.Pods })
}

// List pages through the account's pods.
func (b *Backend) List(ctx context.Context, filter backend.Filter) ([]backend.Machine, error) {
	pods, err := b.pods(ctx)
	var machines []backend.Machine
	for _, found := range pods {
		if machine := found.machine(); filter.Matches(machine.Name) && machine.State != backend.Gone {
			machines = append(machines, machine)
		}
	}
	return machines, err
}

// Delete terminates a pod. Stopping it would leave its disk billed.
func (b *Backend) Delete(ctx context.Context, ref backend.Ref) error {
	_, err := b.api.Send(ctx, rest.Call{Method: http.MethodDelete, Path: "/pods/" + url.PathEscape(ref.ID), Limits: b.limits})
	if notFound(err) {
		return nil
	}
	return err
}
