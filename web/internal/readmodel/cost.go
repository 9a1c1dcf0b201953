package readmodel

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
)

// Cost returns what a project spent between two times, of which the second must not be in the future. By project, it covers them all.
func Cost(ctx context.Context, s *store.Store, project string, by api.CostGroup, from, to time.Time) (api.Cost, error) {
	projects := []store.Project{{Name: project}}
	if by == api.CostByProject {
		var err error
		if projects, err = s.ProjectRows(ctx); err != nil {
			return api.Cost{}, err
		}
	}
	r := &report{by: by, lines: map[string]*tally{}}
	for _, project := range projects {
		if err := r.addProject(ctx, s, store.Window{Project: project.Name, From: store.At(from), To: store.At(to)}); err != nil {
			return api.Cost{}, err
		}
	}
	total := r.total.line()
	cost := api.Cost{
		From: store.At(from).Time(), To: store.At(to).Time(), By: by, Items: r.dearestFirst(),
		Used: total.Used, Idle: total.Idle, Total: total.Used.Plus(total.Idle), Busy: total.Busy, Wait: total.Wait,
	}
	err := addVolumes(ctx, s, &cost, projects)
	return cost, err
}

// addProject counts as idle the whole time of a fleet's machines less what any project's runs held, so that includes booting and teardown.
func (r *report) addProject(ctx context.Context, s *store.Store, window store.Window) error {
	charges, err := s.ListCharges(ctx, window)
	if err != nil {
		return err
	}
	guests, err := s.ListGuestCharges(ctx, window)
	if err != nil {
		return err
	}
	waits, err := s.ListWaits(ctx, window)
	if err != nil {
		return err
	}
	bills, err := billsByFleet(ctx, s, window)
	if err != nil {
		return err
	}
	held := map[string]api.Spend{}
	for _, charge := range slices.Concat(charges, guests) {
		fleet := placement.QualifyFleet(window.Project, charge.Fleet)
		held[fleet] = held[fleet].Plus(spendOf(charge))
	}
	for _, charge := range charges {
		r.addCharge(charge)
	}
	for _, wait := range waits {
		r.addWait(wait)
	}
	for _, fleet := range slices.Sorted(maps.Keys(bills)) { // in one order, or the sums would differ in their last digits
		bill, used := bills[fleet], held[placement.QualifyFleet(window.Project, fleet)]
		r.addIdle(window.Project, fleet, api.Spend{Dollars: max(0, bill.Dollars-used.Dollars), GPUHours: max(0, bill.GPUHours-used.GPUHours)})
	}
	return nil
}

func billsByFleet(ctx context.Context, s *store.Store, window store.Window) (map[string]api.Spend, error) {
	instances, err := s.ListInstances(ctx, window)
	if err != nil {
		return nil, err
	}
	counts, err := s.ListFormerGPUCounts(ctx, window.Project, window.From)
	former, bills := map[string][]store.FormerGPUCount{}, map[string]api.Spend{}
	for _, count := range counts {
		former[count.InstanceID] = append(former[count.InstanceID], count)
	}
	for _, instance := range instances {
		bills[instance.Fleet] = bills[instance.Fleet].Plus(billOf(instance, former[instance.ID], window))
	}
	return bills, err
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
