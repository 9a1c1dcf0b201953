package readmodel

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
)

// Fleets returns a project's fleets, and then those that its pool shares with it, with the holder of each block. A name selects that one.
// A deleted fleet is listed for as long as it has a machine, so that none is billed unseen.
func Fleets(ctx context.Context, s *store.Store, project, name string) ([]api.Fleet, error) {
	windows, err := windowsOf(ctx, s, project, name)
	if err != nil {
		return nil, err
	}
	leased, err := s.ListLeased(ctx, project)
	if err != nil {
		return nil, err
	}
	fleets := []api.Fleet{}
	for _, window := range windows {
		found, err := fleetsIn(ctx, s, project, window, leased)
		if err != nil {
			return nil, err
		}
		fleets = append(fleets, found...)
	}
	return fleets, nil
}

func fleetsIn(ctx context.Context, s *store.Store, viewer string, present store.Window, leased []store.Holding) (fleets []api.Fleet, err error) {
	rows, err := s.Fleets(ctx, present.Project)
	if err != nil {
		return nil, err
	}
	instances, err := s.ListInstances(ctx, present)
	if err != nil {
		return nil, err
	}
	holdings, err := s.ListHoldings(ctx, present, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	held, byFleet := byInstance(slices.Concat(leased, holdings)), map[string][]api.Instance{}
	for _, instance := range instances {
		if instance.Evicting {
			if instance.Evicting, err = anyEvictable(ctx, s, held[instance.ID]); err != nil {
				return nil, err
			}
		}
		byFleet[instance.Fleet] = append(byFleet[instance.Fleet], instanceOf(instance.SeenBy(viewer), holdingsFor(viewer, held[instance.ID])))
	}
	for _, row := range rows {
		if present.Fleet != "" && row.Name != present.Fleet || row.DeletedAt != 0 && len(byFleet[row.Name]) == 0 {
			continue
		}
		fleet := api.Fleet{
			Name: row.Name, Kind: row.Kind, CreatedAt: row.CreatedAt.Time(), Deleting: row.DeletedAt != 0,
			Instances: append([]api.Instance{}, byFleet[row.Name]...), Config: json.RawMessage(row.Config),
		}
		if row.Project != viewer {
			fleet.Name, fleet.Owner = placement.QualifyFleet(row.Project, row.Name), row.Project
			if fleet.Config, err = configForGuests(row); err != nil {
				return nil, err
			}
		}
		fleets = append(fleets, fleet)
	}
	return fleets, nil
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
		if len(holdings) > 0 || row.Collecting {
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

// Strays returns the machines that carry this installation's ID but that no instance records.
func Strays(ctx context.Context, s *store.Store, project string) ([]api.Stray, error) {
	rows, err := s.ListStrays(ctx, project)
	return convert(rows, func(row store.Stray) api.Stray {
		return api.Stray{Backend: row.Backend, MachineID: row.MachineID, Name: row.MachineName, Price: row.Price, SeenAt: row.SeenAt.Time()}
	}), err
}
