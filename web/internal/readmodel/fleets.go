package readmodel

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/store"
)

// Fleets returns a project's fleets with the holder of each block. A name selects that one.
// A deleted fleet is listed for as long as it has a machine, so that none is billed unseen.
func Fleets(ctx context.Context, s *store.Store, project, name string) ([]api.Fleet, error) {
	rows, err := s.Fleets(ctx, project)
	if err != nil {
		return nil, err
	}
	present := store.Window{Project: project, Fleet: name}
	instances, err := s.ListInstances(ctx, present)
	if err != nil {
		return nil, err
	}
	holdings, err := s.ListHoldings(ctx, present, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	leased, err := s.ListLeased(ctx, project)
	if err != nil {
		return nil, err
	}
	held, byFleet := byInstance(append(leased, holdings...)), map[string][]api.Instance{}
	for _, instance := range instances {
		if instance.Evicting {
			if instance.Evicting, err = anyEvictable(ctx, s, held[instance.ID]); err != nil {
				return nil, err
			}
		}
		byFleet[instance.Fleet] = append(byFleet[instance.Fleet], instanceOf(instance, held[instance.ID]))
	}
	fleets := convert(rows, func(row store.Fleet) api.Fleet {
		return api.Fleet{
			Name: row.Name, Kind: row.Kind, CreatedAt: row.CreatedAt.Time(), Deleting: row.DeletedAt != 0,
			Instances: append([]api.Instance{}, byFleet[row.Name]...), Config: json.RawMessage(row.Config),
		}
	})
	return slices.DeleteFunc(fleets, func(fleet api.Fleet) bool {
		return name != "" && fleet.Name != name || fleet.Deleting && len(fleet.Instances) == 0
	}), nil
}

// anyEvictable reports whether an eviction has any of these holders left to stop.
func anyEvictable(ctx context.Context, s *store.Store, holdings []store.Holding) (bool, error) {
	for _, holding := range holdings {
		revision, err := s.LatestRevision(ctx, holding.RunID)
		if err != nil || !revision.Config.IgnoreDrain {
			return true, err
		}
	}
	return false, nil
}

func byInstance(holdings []store.Holding) map[string][]store.Holding {
	held := map[string][]store.Holding{}
	for _, holding := range holdings {
		held[holding.InstanceID] = append(held[holding.InstanceID], holding)
	}
	return held
}

func instanceOf(row store.Instance, holdings []store.Holding) api.Instance {
	hardware := inventory.Hardware(row)
	instance := api.Instance{
		ID: row.ID, Name: row.Name, Number: row.Number, Status: row.ShownStatus(), Message: row.Message, Drained: row.Drained,
		Evicting: row.Evicting, Health: row.Health().Health, Maintenance: row.Maintenance.V,
		Hostname: row.Hostname, InternalIP: row.InternalIP, Blocks: blocksOf(row.Blocks, holdings),
		CPUs: hardware.CPUs, MemoryGB: toTenths(hardware.MemoryGB), DiskGB: toTenths(hardware.DiskGB),
		GPUName: hardware.GPUName, GPUCount: hardware.GPUs, GPUMemoryGB: hardware.GPUMemoryGB,
		Backend: row.Backend, Region: row.Region, InstanceType: row.InstanceType, Spot: row.Spot, Price: row.Price,
		CreatedAt: row.CreatedAt.Time(), WorkflowID: row.WorkflowID,
	}
	if row.Status == api.InstanceReady {
		instance.Status = api.InstanceIdle
		if len(holdings) > 0 {
			instance.Status = api.InstanceBusy
		}
	}
	return instance
}

func toTenths(number float64) float64 { return math.Round(number*10) / 10 }

func blocksOf(count int, holdings []store.Holding) []api.Block {
	blocks := make([]api.Block, count)
	for number := range blocks {
		blocks[number].Number = number
	}
	for _, holding := range holdings {
		for _, number := range holding.Blocks.V {
			if number < count { // the host may have been split anew since
				blocks[number] = api.Block{Number: number, RunID: holding.RunID, Run: holding.Run, User: holding.User}
			}
		}
	}
	return blocks
}

// maxSpans bounds a timeline at more than a screen can show.
const maxSpans = 5000

// Timeline returns a lane for each instance that existed between two times, with its spans in order of start.
func Timeline(ctx context.Context, s *store.Store, project, fleet string, from, to time.Time) (api.Timeline, error) {
	window := store.Window{Project: project, Fleet: fleet, From: store.At(from), To: store.At(to)}
	holdings, err := s.ListHoldings(ctx, window, maxSpans+1)
	if err != nil {
		return api.Timeline{}, err
	}
	instances, err := s.ListInstances(ctx, window)
	if err != nil {
		return api.Timeline{}, err
	}
	downtimes, err := s.ListDowntimes(ctx, window, maxSpans+1)
	if err != nil {
		return api.Timeline{}, err
	}
	held, down := byInstance(holdings[:min(len(holdings), maxSpans)]), map[string][]store.Downtime{}
	for _, downtime := range downtimes[:min(len(downtimes), maxSpans)] {
		down[downtime.InstanceID] = append(down[downtime.InstanceID], downtime)
	}
	lanes := convert(instances, func(instance store.Instance) api.Lane { return laneOf(instance, held[instance.ID], down[instance.ID]) })
	lanes = slices.DeleteFunc(lanes, func(lane api.Lane) bool { return lane.Blocks == 0 })
	return api.Timeline{From: window.From.Time(), To: window.To.Time(), Lanes: lanes, Truncated: max(len(holdings), len(downtimes)) > maxSpans}, nil
}

func laneOf(instance store.Instance, holdings []store.Holding, downtimes []store.Downtime) api.Lane {
	lane := api.Lane{Fleet: instance.Fleet, Instance: instance.Name, Blocks: instance.Blocks}
	lane.Spans = convert(holdings, func(row store.Holding) api.Span {
		for _, number := range row.Blocks.V {
			lane.Blocks = max(lane.Blocks, number+1)
		}
		return api.Span{
			RunID: row.RunID, Run: row.Run, User: row.User, Status: row.Status, Blocks: append([]int{}, row.Blocks.V...),
			Start: row.CreatedAt.Time(), End: row.FinishedAt.Time(),
		}
	})
	slices.SortStableFunc(lane.Spans, func(a, b api.Span) int { return a.Start.Compare(b.Start) })
	lane.Downtimes = convert(downtimes, func(row store.Downtime) api.Downtime {
		return api.Downtime{Kind: row.Kind, Message: row.Message, Blocks: row.Blocks.V, Start: row.StartedAt.Time(), End: row.EndedAt.Time()}
	})
	slices.SortStableFunc(lane.Downtimes, func(a, b api.Downtime) int { return a.Start.Compare(b.Start) })
	return lane
}

// Strays returns the machines that carry this installation's ID but that no instance records.
func Strays(ctx context.Context, s *store.Store, project string) ([]api.Stray, error) {
	rows, err := s.ListStrays(ctx, project)
	return convert(rows, func(row store.Stray) api.Stray {
		return api.Stray{Backend: row.Backend, MachineID: row.MachineID, Name: row.MachineName, Price: row.Price, SeenAt: row.SeenAt.Time()}
	}), err
}
