package cloud_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
)

// fickle is a backend in virtual time. Its calls are slow and often fail, before or after taking effect,
// and its machines stay hidden for almost as long as is allowed.
type fickle struct {
	backend.Backend
	mu      sync.Mutex
	random  *rand.Rand
	showsAt map[string]time.Time // of the machines that are billed
	made    int
	peak    int
}

const fickleName = "berth-fickle"

func (f *fickle) upTo(d time.Duration) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Duration(f.random.Int64N(int64(d)))
}

func (f *fickle) do(effect func()) error {
	time.Sleep(f.upTo(5 * time.Second))
	luck := f.upTo(10)
	switch luck {
	case 0:
		return backend.Errorf(backend.Unavailable, "throttled")
	case 1:
		return errors.New("request lost")
	}
	f.mu.Lock()
	effect()
	f.mu.Unlock()
	time.Sleep(f.upTo(20 * time.Second))
	if luck < 5 {
		return errors.New("reply lost")
	}
	return nil
}

func (f *fickle) shows(id string) bool {
	at, billed := f.showsAt[id]
	return billed && !time.Now().Before(at)
}

func (f *fickle) Create(context.Context, backend.CreateRequest) (machine backend.Machine, err error) {
	hidden := f.upTo(time.Minute)
	err = f.do(func() {
		f.made++
		machine = backend.Machine{ID: strconv.Itoa(f.made), Name: fickleName, State: backend.Booting}
		f.showsAt[machine.ID] = time.Now().Add(hidden)
		f.peak = max(f.peak, len(f.showsAt))
	})
	return machine, err
}

func (f *fickle) Get(_ context.Context, ref backend.Ref) (machine backend.Machine, err error) {
	err = f.do(func() {
		if machine.State = backend.Gone; f.shows(ref.ID) {
			machine = backend.Machine{ID: ref.ID, Name: fickleName, State: backend.Booting}
		}
	})
	return machine, err
}

func (f *fickle) List(context.Context, backend.Filter) (machines []backend.Machine, err error) {
	err = f.do(func() {
		for id := range f.showsAt {
			if f.shows(id) {
				machines = append(machines, backend.Machine{ID: id, Name: fickleName, State: backend.Booting})
			}
		}
	})
	return machines, err
}

func (f *fickle) Delete(_ context.Context, ref backend.Ref) error {
	return f.do(func() {
		if f.shows(ref.ID) {
			delete(f.showsAt, ref.ID)
		}
	})
}

func customMarket(t *testing.T, backends map[string]backend.Backend, options cloud.Options) *cloud.Market {
	var configs []cloud.Config
	for name := range backends {
		configs = append(configs, cloud.Config{Type: cloud.Custom, Name: name, TaskQueue: name})
	}
	options.Custom = func(_ string, config cloud.Config) (backend.Backend, error) { return backends[config.Name], nil }
	market, err := cloud.NewMarket(map[string][]cloud.Config{project: configs}, options)
	require.NoError(t, err)
	return market
}

// Several processes acquire one rental at once, crashing now and then, while another releases it.
func TestRacingAcquiresAndARelease(t *testing.T) {
	made := 0
	for seed := range uint64(2000) {
		synctest.Test(t, func(t *testing.T) {
			f := &fickle{random: rand.New(rand.NewPCG(seed, 0)), showsAt: map[string]time.Time{}}
			market := customMarket(t, map[string]backend.Backend{"fickle": f}, cloud.Options{})
			rental := cloud.Rental{Project: project, Backend: "fickle", Name: fickleName, Journal: &cloud.MemoryJournal{}}
			attempt := func(step func(context.Context, cloud.Rental) error) error {
				ctx, die := context.WithCancel(t.Context())
				defer die()
				doomed := rental
				doomed.Journal = &dyingJournal{Journal: rental.Journal, left: int(f.upTo(8)), die: die}
				return step(ctx, doomed)
			}
			var acquirers sync.WaitGroup
			for range 3 {
				acquirers.Go(func() {
					for range 5 {
						time.Sleep(f.upTo(time.Minute))
						_ = attempt(func(ctx context.Context, r cloud.Rental) error {
							_, err := market.Acquire(ctx, r, cloud.Request{})
							return err
						})
					}
				})
			}
			time.Sleep(f.upTo(5 * time.Minute))
			for attempt(market.Release) != nil {
				time.Sleep(time.Second)
			}
			f.mu.Lock()
			billed := len(f.showsAt)
			f.mu.Unlock()
			acquirers.Wait()
			require.Zero(t, billed, "seed %d: billed when Release returned", seed)
			require.Empty(t, f.showsAt, "seed %d: billed afterwards", seed)
			require.LessOrEqual(t, f.peak, 1, "seed %d: duplicated", seed)
			made += f.made
		})
	}
	require.Greater(t, made, 1000, "most seeds must get as far as making a machine")
}
