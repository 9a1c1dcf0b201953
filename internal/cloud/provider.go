package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/aws"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/cloud/lambda"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/cloud/runpod"
	"github.com/berth-run/berth/internal/cloud/vastai"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/sleep"
)

// connect returns the client for a built-in type.
func connect(c Config, transport http.RoundTripper) (backend.Backend, error) {
	options := rest.Options{Endpoint: c.Endpoint, APIKey: c.Creds.APIKey, Speed: rest.Speed(c.RateFactor), Transport: transport}
	switch c.Type {
	case AWS:
		return aws.New(aws.Options{
			Endpoint: c.Endpoint, AccessKey: c.Creds.AccessKey, SecretKey: c.Creds.SecretKey, SessionToken: c.Creds.SessionToken,
			Regions: c.Regions, Speed: options.Speed, Transport: transport, Settings: c.Settings,
		})
	case Lambda:
		return lambda.New(options), nil
	case RunPod:
		return runpod.New(options, c.CommunityCloud != nil && *c.CommunityCloud), nil
	case VastAI:
		return vastai.New(options, c.CommunityCloud != nil && !*c.CommunityCloud), nil
	}
	return nil, errors.New("custom backends need a connection to Temporal")
}

// provider is one project's backend. It bounds, observes and checks every call to its client, which
// may be anybody's code.
type provider struct {
	project, name string
	// noun is what it rents, for errors: "machine" or "volume".
	noun    string
	config  Config
	client  backend.Backend
	cache   *cache
	onError func(project, backend string, kind backend.ErrorKind)

	createTimeout, visibility time.Duration
}

// call runs one of the client's methods.
func call[I, O any](ctx context.Context, p *provider, method func(context.Context, I) (O, error), input I) (O, error) {
	bounded, cancel := context.WithTimeout(ctx, p.config.TimeoutOrDefault())
	defer cancel()
	output, err := method(bounded, input)
	if err == nil {
		return output, nil
	}
	if p.onError != nil && !errors.Is(ctx.Err(), context.Canceled) {
		p.onError(p.project, p.name, backend.KindOf(err))
	}
	return output, fmt.Errorf("%s: %w", p.name, err)
}

// do is call for a method without a result.
func do[I any](ctx context.Context, p *provider, method func(context.Context, I) error, input I) error {
	_, err := call(ctx, p, func(ctx context.Context, input I) (struct{}, error) { return struct{}{}, method(ctx, input) }, input)
	return err
}

func (p *provider) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	found, err := call(ctx, p, p.client.Offers, query)
	found = slices.Clone(found)
	for i := range found {
		found[i].Backend = p.name
	}
	return found, err
}

// puller is a backend that can pull a private image.
type puller interface {
	CreateWithLogin(ctx context.Context, request backend.CreateRequest, login *boot.Login) (backend.Machine, error)
}

var _, _ puller = (*runpod.Backend)(nil), (*vastai.Backend)(nil)

func (p *provider) create(ctx context.Context, request Request) (backend.Machine, error) {
	if len(request.Volumes) > 0 && p.volumeKind() != Network { // its job would write to the machine's own disk instead
		return backend.Machine{}, backend.Errorf(backend.Invalid, "%s cannot create a machine with a volume", p.name)
	}
	tags := map[string]string{}
	maps.Copy(tags, request.Tags)
	maps.Copy(tags, p.config.Tags) // an admin's cost tags win
	request.Tags = tags
	machine, err := call(ctx, p, func(ctx context.Context, request Request) (backend.Machine, error) {
		if client, ok := p.client.(puller); ok {
			return client.CreateWithLogin(ctx, request.CreateRequest, request.Login)
		}
		return p.client.Create(ctx, request.CreateRequest)
	}, request)
	if request.Offer.Marketplace && (err == nil || backend.KindOf(err) == backend.NoCapacity) {
		p.cache.noteTried(request.Offer)
	}
	if err == nil && machine.ID == "" {
		err = backend.Errorf(backend.Transient, "%s: the reply to a create names no %s", p.name, p.noun)
	}
	return p.complete(machine, request.Offer.Region), err
}

func (p *provider) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	machine, err := call(ctx, p, p.client.Get, ref)
	machine.ID = ref.ID
	return p.complete(machine, ref.Region), err
}

// List filters again, because what it returns may get deleted. Machines that come with an error exist, but there may be more.
func (p *provider) List(ctx context.Context, filter backend.Filter) ([]backend.Machine, error) {
	found, err := call(ctx, p, p.client.List, filter)
	var machines []backend.Machine
	for _, machine := range found {
		if filter.Matches(machine.Name) && machine.State != backend.Gone {
			machines = append(machines, p.complete(machine, filter.Region))
		}
	}
	return machines, err
}

func (p *provider) Delete(ctx context.Context, ref backend.Ref) error {
	return do(ctx, p, p.client.Delete, ref)
}

// complete fills in what a backend may leave out, and applies the configuration's overrides.
func (p *provider) complete(machine backend.Machine, region string) backend.Machine {
	machine.Region, machine.State = cmp.Or(machine.Region, region), cmp.Or(machine.State, backend.Booting)
	machine.Interrupted = machine.Interrupted || machine.State == backend.Reclaimed
	if machine.SSHHost != "" {
		machine.SSHPort = cmp.Or(p.config.SSHPort, machine.SSHPort, 22)
		machine.SSHUser = cmp.Or(p.config.SSHUser, machine.SSHUser, "root")
	}
	return machine
}

// pause waits between two looks at a machine: 1 s at first, and 10 s after a while.
func (p *provider) pause(ctx context.Context, round int) error {
	return sleep.For(ctx, rest.Speed(p.config.RateFactor).Scale(time.Duration(min(1+round, 10))*time.Second))
}

// coarsen drops from a query whatever the provider's answer does not depend on, so that more searches share it.
func (p *provider) coarsen(query backend.Query) offers.Query {
	switch p.config.Type {
	case AWS, Lambda:
		query = backend.Query{Spot: query.Spot}
	case RunPod:
		query.GPUNames = nil
	case VastAI:
		if !vastai.KnowsNames(query.GPUNames) { // as with a name that is half typed
			query.GPUNames = nil
		}
	}
	return offers.Query{Query: query, Limits: offers.NoLimits()}
}
