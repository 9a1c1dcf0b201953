package cloud_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/spectest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/spec"
)

const (
	project      = "main"
	installation = "installation-1"
	patience     = time.Minute
)

var (
	privateKey, publicKey = sshtest.NewKey()
	anyFleet              = []placement.Fleet{offers.AnyFleet()}
)

func oneGPU() *placement.Shape {
	return &placement.Shape{Groups: []placement.Group{{Nodes: 1, Resources: spec.Resources{GPU: &spec.GPU{Count: spectest.Exactly(1)}}}}}
}

// rig is a real client facing a stand-in provider, with one rental ready to be made.
type rig struct {
	*cloudtest.Cloud
	t       *testing.T
	ctx     context.Context
	market  *cloud.Market
	backend backend.Backend
	rental  cloud.Rental
	request cloud.Request
}

func newRig(t *testing.T, provider cloud.Type, options cloudtest.Options) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{Cloud: cloudtest.Start(t, provider, options), t: t, ctx: ctx}
	r.market = marketOf(t, r.Config())
	var err error
	r.backend, err = r.market.Backend(project, string(provider))
	require.NoError(t, err)
	r.choose(oneGPU())
	return r
}

func marketOf(t *testing.T, configs ...cloud.Config) *cloud.Market {
	t.Helper()
	market, err := cloud.NewMarket(map[string][]cloud.Config{project: configs}, cloud.Options{})
	require.NoError(t, err)
	return market
}

// choose prepares to rent the first offer for a shape, by way of a quote as the broker does.
func (r *rig) choose(shape *placement.Shape) {
	r.t.Helper()
	list, warnings := r.market.Search(r.ctx, project, shape, anyFleet)
	require.Empty(r.t, warnings)
	require.NotEmpty(r.t, list)
	offer := offers.OfferOf(list[0].Quote())
	r.rental = cloud.Rental{
		Project: project, Backend: offer.Backend, Region: offer.Region, Name: cloud.MachineName(installation, "instance-1"), Journal: &cloud.MemoryJournal{},
	}
	r.request.CreateRequest = backend.CreateRequest{
		Name: r.rental.Name, Offer: offer, SSHPublicKey: publicKey, Image: "registry.example/train:1", Tags: map[string]string{"Cost_Center": "7", "?": "x"},
	}
	r.request.Login = &boot.Login{Username: "user-1", Password: "registry-password"}
}

// acquire repeats Acquire as an activity's retry policy would.
func (r *rig) acquire() (backend.Machine, error) {
	for {
		machine, err := r.market.Acquire(r.ctx, r.rental, r.request)
		if kind := backend.KindOf(err); r.ctx.Err() != nil || (kind != backend.Transient && kind != backend.Unavailable) {
			return machine, err
		}
	}
}

func (r *rig) mustAcquire() backend.Machine {
	r.t.Helper()
	machine, err := r.acquire()
	require.NoError(r.t, err)
	return machine
}

func (r *rig) release() {
	r.t.Helper()
	for {
		err := r.market.Release(r.ctx, r.rental)
		if err == nil {
			return
		}
		require.NoError(r.t, r.ctx.Err(), "last error: %v", err)
	}
}

// plantForeign adds machines whose names are as close to the rental's as can be, and returns their IDs.
func (r *rig) plantForeign() []string {
	var ids []string
	for _, name := range []string{"", "notebook", r.rental.Name + "-copy", cloud.MachineName("installation-2", "instance-1"), cloud.MachineName(installation, "instance-2")} {
		ids = append(ids, r.Plant(name))
	}
	return ids
}

func (r *rig) billed() []string {
	var ids []string
	for _, m := range r.Machines() {
		ids = append(ids, m.ID)
	}
	return ids
}

// sideBySide runs subtests at once whatever -parallel says, since they mostly wait.
func sideBySide[T ~string](t *testing.T, names []T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() { t.Run(string(name), func(t *testing.T) { test(t, name) }) })
	}
	running.Wait()
}
