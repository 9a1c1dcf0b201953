package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/store"
)

// Why explains what a run is waiting for, by running the planner on a snapshot of its broker.
func (s *Service) Why(ctx context.Context, run store.Run) (api.Why, error) {
	why, err := s.waitingFor(ctx, run)
	if err != nil {
		return why, err
	}
	return s.withReplicas(ctx, run, why)
}

func (s *Service) waitingFor(ctx context.Context, run store.Run) (api.Why, error) {
	why := api.Why{Code: api.WhyNotWaiting, Message: "It is " + string(run.Status) + ".", BlockingRuns: []string{}, Hosts: []api.HostReason{}}
	if cause, err := s.Store.WhyStuck(ctx, run); err != nil || cause != "" {
		why.Code = api.WhyStuck
		why.Message = "It is stuck, because " + cause + ". It carries on once that is mended. To end it instead, a server admin can terminate its workflow in Temporal UI."
		return why, err
	}
	switch {
	case run.Status.Final() || run.Status == api.RunTerminating && run.WaitingOn == "":
		return why, nil
	case run.WaitingOn != "":
		why.Code, why.Message = run.WaitingOn, run.Message+"."
		return why, nil
	case run.Status == api.RunSubmitted:
		why.Code, why.Message = api.WhySubmitted, "It is on its way to the queue."
		return why, nil
	}
	state, err := s.snapshot(ctx, run.Project, time.Now())
	request, waiting := firstWaiting(state, run.ID)
	switch {
	case err != nil:
		return why, err
	case waiting:
		explained, _, err := s.explain(ctx, run.Project, state, request)
		if run.Points > 0 {
			explained.Message = "This is about the sweep's next point. " + explained.Message
		}
		return explained, err
	case run.Points > 0:
		why.Message = cmp.Or(run.Message, "None of its points waits for room") + "."
	case run.Status == api.RunRunning && explain.Borrows(state, run.ID, time.Now()):
		why.Borrowing, why.Message = true, "It is running on borrowed GPUs, and is interrupted if a run within its quota needs them."
	case run.Status != api.RunRunning:
		why.Code, why.Message, err = s.whyStarting(ctx, run)
	}
	return why, err
}

func firstWaiting(state *state.State, runID string) (placement.Request, bool) {
	if state != nil {
		for _, key := range append(state.PointKeys(runID), state.Keys(runID)...) {
			if request, waiting := state.Request(key); waiting {
				return request, true
			}
		}
	}
	return placement.Request{}, false
}

// offersUnknown has the code of a run that finds nothing to rent while a backend's offers are missing.
var offersUnknown = map[api.OfferState]api.WhyCode{
	api.OffersLoading: api.WhyCode(planner.CodeQuoting), api.OffersThrottled: api.WhyThrottled,
	api.OffersFailed: api.WhyBackendFailed, api.OffersRefused: api.WhyBackendRefused,
}

// unlessOffersUnknown corrects the planner, which cannot tell a backend that has no offers from one that did not say.
func unlessOffersUnknown(code planner.Code, message string, search api.OfferState) (api.WhyCode, string) {
	if corrected, unknown := offersUnknown[search]; unknown && code == planner.CodeNoOffers {
		return corrected, "It needs a rented machine. " + search.Explanation()
	}
	return api.WhyCode(code), message
}

// lacksRoom are the codes of a run that a rented machine would help.
var lacksRoom = []planner.Code{planner.CodeNeverFits, planner.CodeBusy, planner.CodeFragmented, planner.CodePortInUse, planner.CodeUnavailable}

// lacksCloudFleet reports whether a project has backends, whose offers it lists, but no fleet in which to rent them.
func (s *Service) lacksCloudFleet(project string, state *state.State) bool {
	return len(s.Market.Names(project)) > 0 && !slices.ContainsFunc(placement.FleetsOf(project, state.Fleets()), func(f placement.Fleet) bool { return f.Cloud != nil })
}

// explain previews a request, with fresh offers where they bear on the answer.
func (s *Service) explain(ctx context.Context, project string, state *state.State, request placement.Request) (api.Why, explain.Why, error) {
	planned := explain.Preview(state, request, nil, time.Now())
	var found cloud.Findings
	if want := planned.WantQuotes; want != nil || planned.Code == planner.CodeNoOffers {
		fleets := state.Fleets()
		if want != nil {
			fleets = slices.DeleteFunc(fleets, func(f placement.Fleet) bool { return !slices.Contains(want.Fleets, f.Name) })
		}
		if found = s.Market.Browse(ctx, project, request.Shape.InProject(project), placement.FleetsOf(project, fleets)); want != nil {
			quotes := append([]placement.Quote{}, found.Offers.Quotes(len(found.Offers))...)
			for i := 0; state.Sharing().Pool != "" && i < len(quotes); i++ {
				quotes[i] = quotes[i].InPool(project)
			}
			planned = explain.Preview(state, request, quotes, time.Now())
		}
	}
	why := api.Why{Position: planned.Position, BlockingRuns: []string{}, Hosts: []api.HostReason{}}
	why.Code, why.Message = unlessOffersUnknown(planned.Code, planned.Message, found.State)
	if len(found.Warnings) > 0 {
		why.Message += " Some offers are missing: " + strings.Join(found.Warnings, "; ") + "."
	}
	if planned.Code == planner.CodeNoOffers {
		refused, err := s.Store.LatestRefusal(ctx, project, state.OffersAside(time.Now()))
		if err != nil {
			return why, planned, err
		} else if refused != "" {
			why.Message += " Some offers are set aside, since " + refused + "."
		}
	}
	if slices.Contains(lacksRoom, planned.Code) && s.lacksCloudFleet(project, state) {
		why.Message += " Nothing is rented for it, whatever offers are listed, because the project has no cloud fleet: an admin applies a fleet with nodes."
	}
	if planned.Failure != "" && found.State != api.OffersLoading { // the broker waits for a slow backend
		why.Message += " " + planned.Failure
	}
	if !planned.EstimatedStart.IsZero() {
		why.EstimatedStart = &planned.EstimatedStart
	}
	if planned.RentPrice > 0 {
		why.RentPrice = &planned.RentPrice
	}
	for _, host := range planned.Hosts {
		why.Hosts = append(why.Hosts, api.HostReason{Instance: host.Name, Reason: host.Reason})
	}
	names, err := s.runNames(ctx, project, planned.Blocking)
	for _, key := range planned.Blocking {
		if name := names[key.Run]; name != "" && !slices.Contains(why.BlockingRuns, name) {
			why.BlockingRuns = append(why.BlockingRuns, name)
		}
	}
	return why, planned, err
}

// runNames maps run IDs to what a member of a project is told of them.
func (s *Service) runNames(ctx context.Context, project string, keys []placement.Key) (map[string]string, error) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.Run
	}
	return s.Store.RunNamesFor(ctx, project, ids)
}

// whyStarting explains a run that has its blocks and no process yet.
func (s *Service) whyStarting(ctx context.Context, run store.Run) (api.WhyCode, string, error) {
	disks, err := s.Store.AwaitedDisks(ctx, run)
	if len(disks) == 0 {
		return api.WhyCode(planner.CodeStarting), "It has its blocks, and is starting.", err
	}
	message := "It has its blocks, and waits for volume " + disks[0].Name + " to be attached."
	if disks[0].Message != "" {
		message += " " + disks[0].Message + "."
	}
	return api.WhyAttaching, message, err
}
