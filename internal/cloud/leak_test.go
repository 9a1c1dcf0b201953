package cloud_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/spec"
)

var everyFault = []cloudtest.Fault{
	cloudtest.LoseReply, cloudtest.BadGateway, cloudtest.Drop, cloudtest.ServerError, cloudtest.EmptyReply, cloudtest.ProxyNotFound,
	cloudtest.Throttle, cloudtest.SoldOut, cloudtest.OverQuota, cloudtest.BadKey,
}

// Each fault strikes three times, which outlasts the clients' own retries.
func TestNoFaultLeaksAMachine(t *testing.T) {
	for _, op := range []cloudtest.Op{cloudtest.Setup, cloudtest.Create, cloudtest.Get, cloudtest.List, cloudtest.Delete} {
		t.Run(string(op), func(t *testing.T) {
			sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
				sideBySide(t, everyFault, func(t *testing.T, fault cloudtest.Fault) {
					r := newRig(t, provider, cloudtest.Options{HiddenFor: 100 * time.Millisecond, DeleteTime: 20 * time.Millisecond})
					foreign := r.plantForeign()
					if op == cloudtest.List { // so that Acquire lists too
						r.Fail(cloudtest.Create, slices.Repeat([]cloudtest.Fault{cloudtest.LoseReply}, 3)...)
					}
					r.Fail(op, fault, fault, fault)
					_, err := r.acquire()
					if fault == cloudtest.LoseReply && op != cloudtest.Setup {
						require.NoError(t, err)
					}
					r.Fail(op, fault, fault, fault)
					r.release()
					assert.Equal(t, foreign, r.billed())
					assert.LessOrEqual(t, len(r.History()), len(foreign)+1, "at most one machine was ever made")
				})
			})
		})
	}
}

// dyingJournal is a process that dies at its nth step, where each write is a step before and a step after.
type dyingJournal struct {
	cloud.Journal
	left int
	die  context.CancelFunc
}

var errDead = errors.New("the process died")

func (j *dyingJournal) dead() bool {
	if j.left--; j.left < 0 {
		j.die()
	}
	return j.left < 0
}

func (j *dyingJournal) Swap(ctx context.Context, previous, next string) (bool, error) {
	if j.dead() {
		return false, errDead
	}
	swapped, err := j.Journal.Swap(ctx, previous, next)
	if j.dead() {
		return false, errDead
	}
	return swapped, err
}

func TestNoCrashLeaksAMachine(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		sideBySide(t, []string{"resumed", "stopped"}, func(t *testing.T, then string) {
			for step, survived := 0, false; !survived; step++ {
				r := newRig(t, provider, cloudtest.Options{HiddenFor: 50 * time.Millisecond})
				foreign := r.plantForeign()
				config := r.Config()
				if step == 1 { // it dies having announced a create, whose whole timeout must be waited out
					config.Timeout = cloud.Duration(time.Second)
				}
				ctx, die := context.WithCancel(r.ctx)
				doomed, market := r.rental, marketOf(t, config)
				doomed.Journal = &dyingJournal{Journal: r.rental.Journal, left: step, die: die}
				_, err := market.Acquire(ctx, doomed, r.request)
				if err == nil {
					err = market.Release(ctx, doomed)
				} else if then == "resumed" {
					machine := r.mustAcquire()
					assert.Equal(t, append(slices.Clone(foreign), machine.ID), r.billed(), "step %d", step)
				}
				die()
				survived = err == nil
				r.release()
				assert.Equal(t, foreign, r.billed(), "step %d", step)
				assert.LessOrEqual(t, len(r.History()), len(foreign)+1, "step %d", step)
			}
		})
	})
}

func TestAStopDuringAHungCreate(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		r.Fail(cloudtest.Create, cloudtest.Hang)
		ctx, stop := context.WithCancel(r.ctx)
		acquired := make(chan error)
		go func() {
			_, err := r.market.Acquire(ctx, r.rental, r.request)
			acquired <- err
		}()
		require.Eventually(t, func() bool { return r.Calls(cloudtest.Create) == 1 }, patience, time.Millisecond)
		r.Plant(r.rental.Name) // what the hung request made
		stop()
		require.Error(t, <-acquired)
		r.release()
		assert.Empty(t, r.Machines())
	})
}

func TestDuplicatesAreDestroyed(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		for range 3 {
			r.Plant(r.rental.Name)
		}
		r.FailAlways(cloudtest.Create, cloudtest.Drop)
		r.Fail(cloudtest.Delete, cloudtest.BadKey)
		machine := r.mustAcquire()
		assert.Equal(t, []string{machine.ID}, r.billed())
	})
}

func TestAWSMovesToTheNextZoneOnlyWhenSure(t *testing.T) {
	r := newRig(t, cloud.AWS, cloudtest.Options{})
	r.Fail(cloudtest.Create, cloudtest.SoldOut)
	r.mustAcquire()
	assert.Contains(t, r.Machines()[0].Request, "subnet-1-us-east-1b")
	assert.Equal(t, 2, r.Calls(cloudtest.Create), "sold out is not retried")

	r = newRig(t, cloud.AWS, cloudtest.Options{})
	r.Fail(cloudtest.Create, cloudtest.LoseReply, cloudtest.SoldOut)
	r.mustAcquire()
	assert.Len(t, r.History(), 1)
}

func TestAWSPlacesAClusterTogether(t *testing.T) {
	r := newRig(t, cloud.AWS, cloudtest.Options{})
	r.request.Cluster, r.request.Offer.Zone = "lab", "us-east-1b"
	r.mustAcquire()
	assert.Regexp(t, `SecurityGroupId\.2=sg-berth-cluster-\w+&.*subnet-1-us-east-1b.*Placement\.GroupName=berth-cluster-\w+-us-east-1b`, r.Machines()[0].Request)
}

func TestVastNeverRaisesItsBid(t *testing.T) {
	r := newRig(t, cloud.VastAI, cloudtest.Options{})
	shape := oneGPU()
	shape.Selector.SpotPolicy = spec.SpotOnly
	r.choose(shape)
	r.SetOffers(cloudtest.Offer{Number: 1, GPUs: 1, Price: 5})
	_, err := r.acquire()
	assert.Equal(t, backend.NoCapacity, backend.KindOf(err))
	assert.Empty(t, r.History())
}

func TestARemovedBackendHidesNoMachine(t *testing.T) {
	r := newRig(t, cloud.Lambda, cloudtest.Options{})
	without, unsent := marketOf(t), r.rental
	unsent.Journal = &cloud.MemoryJournal{}
	require.NoError(t, without.Release(r.ctx, unsent), "nothing was asked for, so nothing is billed")

	r.mustAcquire()
	err := without.Release(r.ctx, r.rental)
	require.ErrorIs(t, err, cloud.ErrNotConfigured)
	require.ErrorContains(t, err, "may still be billed")
	r.release()
	assert.Empty(t, r.Machines())
}

func TestSweep(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		wanted := r.mustAcquire()
		released, opening := r.rental, cloud.MachineName(installation, "opening")
		released.Name, released.Journal = cloud.MachineName(installation, "released"), &cloud.MemoryJournal{}
		require.NoError(t, r.market.Release(r.ctx, released))
		journals := map[string]cloud.Journal{r.rental.Name: r.rental.Journal, released.Name: released.Journal, opening: &cloud.MemoryJournal{}}
		lookup := func(ctx context.Context, name string) (string, bool, error) {
			if journals[name] == nil {
				return "", false, nil
			}
			text, err := journals[name].Load(ctx)
			return text, true, err
		}
		duplicate, late := r.Plant(r.rental.Name), r.Plant(released.Name)
		unrecorded := r.Plant(cloud.MachineName(installation, "unrecorded"))
		kept := []string{wanted.ID, unrecorded, r.Plant(opening), r.Plant(cloud.MachineName("installation-2", "released"))}

		down := cloudtest.Start(t, cloud.Lambda, cloudtest.Options{})
		down.FailAlways(cloudtest.List, cloudtest.ServerError)
		market, err := cloud.NewMarket(map[string][]cloud.Config{project: {r.Config()}, "other": {down.Config()}}, cloud.Options{})
		require.NoError(t, err)
		strays, err := market.Sweep(r.ctx, installation, lookup)
		require.ErrorContains(t, err, "project other: lambda")
		recorded := map[string]bool{}
		for _, stray := range strays {
			require.NoError(t, stray.Err)
			recorded[stray.Machine.ID] = stray.Recorded
		}
		assert.Equal(t, map[string]bool{duplicate: true, late: true, unrecorded: false}, recorded)
		assert.Equal(t, kept, r.billed())
	})
}

func TestOneFailingRegionHidesOnlyItsOwnMachines(t *testing.T) {
	r := newRig(t, cloud.AWS, cloudtest.Options{})
	config := r.Config()
	config.Regions = append(config.Regions, "eu-west-1")
	r.market = marketOf(t, config)

	// The stand-in has one list for all regions, and refuses whichever asks first.
	released := r.rental
	released.Name, released.Journal = cloud.MachineName(installation, "released"), &cloud.MemoryJournal{}
	require.NoError(t, r.market.Release(r.ctx, released))
	r.Plant(released.Name)
	r.Fail(cloudtest.List, cloudtest.BadKey)
	strays, err := r.market.Sweep(r.ctx, installation, func(ctx context.Context, _ string) (string, bool, error) {
		text, err := released.Journal.Load(ctx)
		return text, true, err
	})
	require.ErrorContains(t, err, "sweep project")
	assert.Len(t, strays, 1)
	assert.Empty(t, r.billed())

	// Half a list settles nothing about one name.
	r.rental.Region = ""
	r.Plant(r.rental.Name)
	r.FailAlways(cloudtest.Create, cloudtest.Drop)
	r.Fail(cloudtest.List, cloudtest.BadKey)
	_, err = r.market.Acquire(r.ctx, r.rental, r.request)
	assert.Equal(t, backend.Auth, backend.KindOf(err))
}
