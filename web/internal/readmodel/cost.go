package readmodel

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/store"
)

// Cost returns what a project spent between two times, of which the second must not be in the future.
// A fleet's idle part is its machines' whole time less what runs held, so it includes booting and teardown.
func Cost(ctx context.Context, s *store.Store, project string, by api.CostGroup, from, to time.Time) (api.Cost, error) {
	window := store.Window{Project: project, From: store.At(from), To: store.At(to)}
	charges, err := s.ListCharges(ctx, window)
	if err != nil {
		return api.Cost{}, err
	}
	instances, err := s.ListInstances(ctx, window)
	if err != nil {
		return api.Cost{}, err
	}
	formerCounts, err := s.ListFormerGPUCounts(ctx, project, window.From)
	if err != nil {
		return api.Cost{}, err
	}
	lines := sumCharges(charges, api.CostByFleet)
	addIdle(lines, instances, formerCounts, window)
	cost := api.Cost{From: window.From.Time(), To: window.To.Time(), By: by, Items: dearestFirst(lines)}
	for _, line := range cost.Items {
		cost.Used, cost.Idle = cost.Used.Plus(line.Used), cost.Idle.Plus(line.Idle)
	}
	cost.Total = cost.Used.Plus(cost.Idle)
	if by != api.CostByFleet {
		cost.Items = dearestFirst(sumCharges(charges, by))
	}
	return cost, nil
}

func sumCharges(charges []store.Charge, by api.CostGroup) map[string]api.CostLine {
	lines := map[string]api.CostLine{}
	for _, charge := range charges {
		key, line := charge.RunID, api.CostLine{Name: charge.Run, RunID: charge.RunID, User: charge.User}
		switch by {
		case api.CostByUser:
			key, line = charge.User, api.CostLine{Name: charge.User}
		case api.CostByFleet:
			key, line = charge.Fleet, api.CostLine{Name: charge.Fleet}
		}
		line.Used = lines[key].Used.Plus(api.Spend{Dollars: charge.Dollars, GPUHours: charge.GPUHours})
		lines[key] = line
	}
	return lines
}

func addIdle(fleets map[string]api.CostLine, instances []store.Instance, formerCounts []store.FormerGPUCount, window store.Window) {
	former := map[string][]store.FormerGPUCount{}
	for _, count := range formerCounts {
		former[count.InstanceID] = append(former[count.InstanceID], count)
	}
	whole := map[string]api.Spend{}
	for _, instance := range instances {
		whole[instance.Fleet] = whole[instance.Fleet].Plus(billOf(instance, former[instance.ID], window))
	}
	for name, bill := range whole {
		line := fleets[name]
		line.Name = name
		line.Idle = api.Spend{Dollars: max(0, bill.Dollars-line.Used.Dollars), GPUHours: max(0, bill.GPUHours-line.Used.GPUHours)}
		fleets[name] = line
	}
}

// billOf is an instance's whole time in the window. The team's own machines cost no dollars, but their GPUs can idle.
func billOf(instance store.Instance, former []store.FormerGPUCount, window store.Window) api.Spend {
	start := instance.CreatedAt
	if instance.Rented() {
		start = instance.RentedAt
	}
	if start == 0 {
		return api.Spend{}
	}
	end := min(cmp.Or(instance.TerminatedAt, window.To), window.To)
	var bill api.Spend
	start = max(start, window.From)
	for _, count := range append(former, store.FormerGPUCount{GPUs: inventory.Hardware(instance).GPUs, EndedAt: end}) {
		if until := min(count.EndedAt, end); until > start {
			hours := until.Time().Sub(start.Time()).Hours()
			bill, start = bill.Plus(api.Spend{Dollars: instance.Price * hours, GPUHours: float64(count.GPUs) * hours}), until
		}
	}
	return bill
}

func dearestFirst(lines map[string]api.CostLine) []api.CostLine {
	sorted := slices.AppendSeq([]api.CostLine{}, maps.Values(lines))
	slices.SortFunc(sorted, func(a, b api.CostLine) int {
		x, y := a.Used.Plus(a.Idle), b.Used.Plus(b.Idle)
		return cmp.Or(cmp.Compare(y.Dollars, x.Dollars), cmp.Compare(y.GPUHours, x.GPUHours), cmp.Compare(a.Name, b.Name), cmp.Compare(a.RunID, b.RunID))
	})
	return sorted
}
