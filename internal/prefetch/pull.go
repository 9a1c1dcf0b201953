package prefetch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// pullDeadline frees a host's turn from a registry that has stalled.
const pullDeadline = time.Hour

// How long a host is not asked about an image again, by what became of the last try.
const (
	pauseIfBusy    = 3 * time.Second
	pauseIfSettled = 5 * time.Minute
	pauseIfFailed  = time.Hour
)

// target is a run's image and the host to have it.
type target struct {
	key      placement.ImageKey
	run      store.Run
	instance store.Instance
	image    string
	auth     *host.RegistryAuth
}

// errNotWanted says that the queue has moved on since its broker was asked, and errSharedHost that the image must not go there.
var (
	errNotWanted  = errors.New("the run no longer waits for the image there")
	errSharedHost = errors.New("the image is private, and other projects use the host")
)

// pull has a host get a run's image, and returns how long to leave it alone about that.
func (p *Prefetcher) pull(ctx context.Context, likely placement.LikelyHost) time.Duration {
	t, err := p.targetOf(ctx, likely)
	var outcome host.Prefetched
	if err == nil {
		outcome, err = p.pullWhileWanted(ctx, t)
	}
	pause, event := pauseIfSettled, ""
	switch {
	case errors.Is(err, errNotWanted), outcome == host.PullBusy:
		return pauseIfBusy
	case errors.Is(err, host.ErrPullFailed):
		pause, event = pauseIfFailed, fmt.Sprintf("Its image was not pulled ahead on %s, as %s", t.instance.Name, t.withoutPassword(err))
	case err != nil:
		slog.Debug("an image was not prefetched", "run", likely.Run, "instance", likely.Host, "error", err)
		return pause
	case outcome == host.PullNoRoom:
		pause, event = pauseIfFailed, "Its image was not pulled ahead on "+t.instance.Name+", where Docker's disk has too little room"
	case outcome == host.ImagePulled:
		event = "Its image was pulled ahead on " + t.instance.Name
	}
	err = Note(ctx, p.Plant, t.instance, t.key, outcome == host.ImagePresent || outcome == host.ImagePulled)
	if err == nil && event != "" {
		err = p.Store.RecordEvent(ctx, t.run.Project, t.run.ID, event)
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("a prefetch was not recorded", "run", likely.Run, "instance", t.instance.Name, "error", err)
	}
	return pause
}

func (t target) withoutPassword(err error) string {
	if t.auth == nil || t.auth.Password == "" {
		return err.Error()
	}
	return strings.ReplaceAll(err.Error(), t.auth.Password, "***")
}

// pullWhileWanted gives the pull up when its run ends, or when other projects come to use the host of a private image.
func (p *Prefetcher) pullWhileWanted(ctx context.Context, t target) (host.Prefetched, error) {
	machine, err := p.Host(t.instance)
	if err != nil {
		return "", err
	}
	topics := []store.Topic{store.RunTopic(t.run.ID)}
	if t.auth != nil {
		topics = append(topics, store.FleetsTopic(t.instance.Project))
	}
	changed, unsubscribe := p.Store.Subscribe(topics...)
	defer unsubscribe()
	ctx, cancel := context.WithTimeout(ctx, pullDeadline)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		for ctx.Err() == nil {
			if run, err := p.Store.Run(ctx, t.run.ID); err != nil || run.Status.Final() || t.auth != nil && p.checkUnshared(ctx, t) != nil {
				cancel()
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	outcome, err := machine.Prefetch(ctx, t.image, t.auth)
	if errors.Is(err, context.Canceled) {
		err = errNotWanted
	}
	return outcome, err
}

func (p *Prefetcher) targetOf(ctx context.Context, likely placement.LikelyHost) (t target, err error) {
	t.key = likely.Image
	if t.run, err = p.Store.Run(ctx, likely.Run); err != nil {
		return t, err
	}
	if t.instance, err = p.Store.Instance(ctx, likely.Host); err != nil {
		return t, err
	}
	revision, err := p.Store.Revision(ctx, t.run.ID, t.run.Revision)
	if err != nil {
		return t, err
	}
	row, err := p.Store.Fleet(ctx, t.instance.Project, t.instance.Fleet)
	if err != nil {
		return t, err
	}
	fleetConfig, err := p.Store.FleetConfig(row)
	if err != nil {
		return t, err
	}
	config, facts := revision.Config, t.instance.Facts.V
	shape, machine, fleet := placement.ShapeOf(config, t.run.ByAdmin), inventory.Host(t.instance).Host, placement.FleetOf(fleetConfig)
	if t.run.Status.Final() || t.instance.Status != api.InstanceReady || launch.ImageOn(shape, &machine, &fleet) != t.key {
		return t, errNotWanted
	}
	if shape.MinGPUs() == 0 {
		facts.GPUs = nil
	}
	mode, _ := launch.ModeOn(shape, &machine, &fleet)
	t.image = p.Images.Given(facts.Arch, facts.GPUs).For(mode, config, fleetConfig)
	if config.RegistryAuth != nil {
		t.auth, err = p.login(ctx, t, config, fleetConfig.Env)
	}
	return t, err
}

// checkUnshared returns errSharedHost unless the run's project has the host to itself.
func (p *Prefetcher) checkUnshared(ctx context.Context, t target) error {
	sharing, err := p.Store.FleetSharing(ctx, t.instance.Project, t.instance.Fleet)
	if err == nil && (t.instance.Project != t.run.Project || sharing.Pool != nil || sharing.Guests) {
		return errSharedHost
	}
	return err
}

// login is the run's registry_auth, unless its image has to be kept off the host.
func (p *Prefetcher) login(ctx context.Context, t target, config *spec.Run, fleetEnv spec.Env) (*host.RegistryAuth, error) {
	if err := p.checkUnshared(ctx, t); err != nil {
		return nil, err
	}
	auth, err := p.Store.RegistryLogin(ctx, t.run, config, fleetEnv)
	if err != nil {
		return nil, err
	}
	return &host.RegistryAuth{Username: auth.Username, Password: auth.Password}, nil
}
