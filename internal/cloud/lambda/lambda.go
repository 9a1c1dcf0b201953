// Package lambda rents virtual machines from Lambda Cloud.
package lambda

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/gpu"
)

// Backend is one Lambda account.
type Backend struct {
	api             *rest.Client
	general, launch []*rate.Limiter
	// grace is how long a machine may be unhealthy before it counts as failed, since one may be so while it boots.
	grace          time.Duration
	unhealthySince sync.Map // time.Time by ID
}

// New returns a backend.
func New(options rest.Options) *Backend {
	general := options.Speed.Limit(time.Second, 1)
	return &Backend{
		api:     rest.New("https://cloud.lambda.ai/api/v1", options, classify),
		grace:   options.Speed.Scale(5 * time.Minute),
		general: []*rate.Limiter{general},
		launch:  []*rate.Limiter{options.Speed.Limit(12*time.Second, 1), general},
	}
}

type problem struct{ Code, Message, Suggestion string }

func readProblem(body []byte) problem {
	var reply struct{ Error problem }
	_ = json.Unmarshal(body, &reply) // a body that is not JSON is classified by its status
	return reply.Error
}

func classify(_ int, body []byte) (backend.ErrorKind, string) {
	p := readProblem(body)
	message := strings.TrimSpace(cmp.Or(p.Message, p.Code) + " " + p.Suggestion)
	switch {
	case strings.HasSuffix(p.Code, "/insufficient-capacity"):
		return backend.NoCapacity, message
	case p.Code == "global/quota-exceeded":
		return backend.Quota, message
	case strings.HasPrefix(p.Code, "provider/"):
		return backend.Transient, message
	}
	return "", message
}

// notFound is true only of Lambda's own word: a proxy also gives a 404.
func notFound(err error) bool {
	body, ok := rest.Failure(err, http.StatusNotFound)
	if !ok {
		body, _ = rest.Failure(err, http.StatusBadRequest)
	}
	return readProblem(body).Code == "global/object-does-not-exist"
}

// call returns the data of a reply. A reply without any is an error, never an empty list.
func call[T any](ctx context.Context, b *Backend, c rest.Call) (T, error) {
	if c.Limits == nil {
		c.Limits = b.general
	}
	var none T
	reply, err := rest.Do[struct{ Data *T }](ctx, b.api, c)
	if err != nil {
		return none, err
	}
	if reply.Data == nil {
		return none, backend.Errorf(backend.Transient, "the reply to %s %s has no data", c.Method, c.Path)
	}
	return *reply.Data, nil
}

type instanceType struct {
	Name           string  `json:"name"`
	GPUDescription string  `json:"gpu_description"`
	Architecture   string  `json:"architecture"`
	Cents          float64 `json:"price_cents_per_hour"`
	Specs          struct {
		CPUs    int     `json:"vcpus"`
		Memory  float64 `json:"memory_gib"`
		Storage float64 `json:"storage_gib"`
		GPUs    int     `json:"gpus"`
	} `json:"specs"`
}

type named struct {
	Name string `json:"name"`
}

// Offers lists each instance type in each region that has it. A type that is sold out everywhere is
// listed once, without a region.
func (b *Backend) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	if query.Spot {
		return nil, nil
	}
	types, err := call[map[string]struct {
		Type    instanceType `json:"instance_type"`
		Regions []named      `json:"regions_with_capacity_available"`
	}](ctx, b, rest.Call{Method: http.MethodGet, Path: "/instance-types"})
	var offers []backend.Offer
	for _, entry := range types {
		offer := entry.Type.offer()
		if len(entry.Regions) == 0 {
			offers = append(offers, offer)
		}
		for _, region := range entry.Regions {
			offer.Region, offer.Available = region.Name, true
			offers = append(offers, offer)
		}
	}
	return offers, err
}

var gpuMemory = regexp.MustCompile(`(\d+) ?GB`)

func (t instanceType) offer() backend.Offer {
	offer := backend.Offer{
		InstanceType: t.Name, Arch: "x86", CPUs: t.Specs.CPUs, MemoryGB: t.Specs.Memory, DiskGB: t.Specs.Storage,
		GPUCount: t.Specs.GPUs, Price: t.Cents / 100,
	}
	if offer.GPUCount > 0 {
		offer.GPUVendor, offer.GPUName = gpu.Vendor(t.GPUDescription), gpu.Name(t.GPUDescription)
		if m := gpuMemory.FindStringSubmatch(t.GPUDescription); m != nil {
			offer.GPUMemoryGB, _ = strconv.ParseFloat(m[1], 64) // digits always parse
		}
	}
	if t.Architecture == "arm64" || offer.GPUName == "GH200" {
		offer.Arch = "arm"
	}
	return offer
}
