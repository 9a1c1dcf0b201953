package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

// rentalWait is how long apply waits for a cloud fleet that is short of machines to begin renting one.
const rentalWait = 45 * time.Second

func (j *application) applyFleet(ctx context.Context) error {
	question := "Update the fleet"
	switch j.plan.Action {
	case api.ActionCreate:
		question = "Create the fleet"
	case api.ActionUnchanged:
		question = "Check again the hosts of the fleet"
	}
	if err := j.confirm(ctx, j.yes, joinNonEmpty(" ", question, j.submission.Config.Name())+"?"); err != nil {
		return err
	}
	fleet, err := j.client.ApplyFleet(ctx, j.submission.Config)
	if err != nil {
		return err
	}
	wanted := 0
	if nodes := j.submission.Config.Fleet.Nodes; nodes != nil {
		wanted = nodes.TargetOrDefault()
	}
	if !j.detach {
		coming := wanted
		unanswered := slices.Contains([]api.OfferState{api.OffersLoading, api.OffersThrottled, api.OffersFailed}, j.plan.OfferState)
		if j.plan.TotalOffers == 0 && !unanswered {
			coming = 0
		}
		if fleet, err = j.awaitFleet(ctx, j.client, fleet, coming); err != nil {
			j.notef("The fleet is applied, and berthd carries on with it; see `berth fleet -w`.")
			return err
		}
	}
	if j.asJSON {
		err = printJSON(j.app, fleet)
	} else {
		p := j.newPage()
		drawFleets(p, []api.Fleet{fleet}, j.verbose)
		err = j.show(p)
	}
	if err != nil || j.detach {
		return err
	}
	return fleetShortfall(fleet, wanted)
}

// awaitFleet returns once every instance is ready or has failed, and there are as many as wanted or no more are coming.
func (a *app) awaitFleet(ctx context.Context, c *client.Client, fleet api.Fleet, wanted int) (api.Fleet, error) {
	watcher := c.WatchFleet(fleet.Name)
	watcher.OnOutage = a.noteOutage
	told := map[string]string{}
	for {
		for _, instance := range fleet.Instances {
			state := joinNonEmpty(": ", instanceStatus(instance), onlyIf(instance.Status == api.InstanceProvisioning, instance.Message))
			if told[instance.ID] != state && !fleet.Settled() {
				a.notef("%s: %s", instanceLabel(instance), state)
				told[instance.ID] = state
			}
		}
		if fleet.Settled() && len(fleet.Instances) >= wanted {
			return fleet, nil
		}
		next, err := nextFleet(ctx, watcher, fleet.Settled())
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return fleet, nil
		}
		if err != nil {
			return fleet, err
		}
		fleet = next
	}
}

func nextFleet(ctx context.Context, watcher *client.Watcher[api.Fleet], idle bool) (api.Fleet, error) {
	if idle {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, rentalWait)
		defer cancel()
	}
	return watcher.Next(ctx)
}

// fleetShortfall names each instance that cannot take jobs, and what it lacks.
func fleetShortfall(fleet api.Fleet, wanted int) error {
	faults, failed := "", 0
	for _, instance := range fleet.Instances {
		if instance.Status == api.InstanceFailed || instance.Status == api.InstanceUnreachable {
			faults += fmt.Sprintf("\n  %s: %s", instanceLabel(instance), joinNonEmpty(": ", string(instance.Status), instance.Message))
			failed++
		} else if instance.Health.Status == api.Unhealthy {
			faults += fmt.Sprintf("\n  %s: unhealthy: %s", instanceLabel(instance), plain(localTimes(instance.Health.Message, time.Now())))
			failed++
		}
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%d of %s in %s cannot take jobs; mend what is named, and apply again%s",
			failed, plural(len(fleet.Instances), "host"), fleet.Name, faults)
	case len(fleet.Instances) < wanted:
		return fmt.Errorf("%[1]s has %[2]d of %[3]s, and none is being rented. berthd keeps trying; see `berth event --fleet %[1]s` and `berth offer --fleet %[1]s`",
			fleet.Name, len(fleet.Instances), plural(wanted, "machine"))
	}
	return nil
}

// awaitInspected says whether the instance, or with no name all of them, works after its inspection.
func (a *app) awaitInspected(ctx context.Context, c *client.Client, name, instance string) error {
	watcher := c.WatchFleet(name)
	watcher.OnOutage = a.noteOutage
	for {
		fleet, err := watcher.Next(ctx)
		if err != nil {
			return err
		}
		fleet.Instances = slices.DeleteFunc(fleet.Instances, func(i api.Instance) bool { return instance != "" && i.Name != instance })
		if fleet.Settled() {
			return fleetShortfall(fleet, 0)
		}
	}
}

func instanceLabel(instance api.Instance) string {
	return instance.Name + onlyIf(instance.Hostname != "", " ("+instance.Hostname+")")
}
