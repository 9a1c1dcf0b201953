package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// spentBudgets is the limit that budgets set in one fleet. It has each owner's that apply there; the key of a whole
// project's has no user.
type spentBudgets map[placement.Owner][]*placement.SpentBudget

func (p *Pass) budgetLimit(f *placement.Fleet) Limit {
	var spent spentBudgets
	for _, project := range p.State.Sharing().Projects {
		for i, b := range project.Spent {
			if resets := b.Resets.UnixMicro(); resets > p.Now && (!b.Dollars || f.Cloud != nil) {
				if spent == nil {
					spent = spentBudgets{}
				}
				owner := placement.Owner{Project: project.Name, User: b.User}
				spent[owner] = append(spent[owner], &project.Spent[i])
				p.checkAt(resets)
			}
		}
	}
	if spent == nil {
		return nil
	}
	return spent
}

// binding lists the budgets that an owner draws on.
func (s spentBudgets) binding(owner placement.Owner) []*placement.SpentBudget {
	return slices.Concat(s[placement.Owner{Project: owner.Project}], s[owner])
}

// Usage is that of the budget which bars the most, and of those the one that resets last.
func (s spentBudgets) Usage(owner placement.Owner) Usage {
	usage := Usage{Key: "budgets", Max: placement.Unlimited}
	for _, b := range s.binding(owner) {
		most := 0
		if b.Dollars {
			most = barred
		}
		if most < usage.Max || most == usage.Max && b.Resets.After(usage.Budget.Resets) {
			usage.Max, usage.Budget = most, b
		}
	}
	return usage
}

func (spentBudgets) Charge(*placement.Request, int) {}

func (spentBudgets) Shared(_, _ placement.Owner) bool { return false }

func (f *FleetView) spent() spentBudgets {
	for _, limit := range f.Limits {
		if spent, found := limit.(spentBudgets); found {
			return spent
		}
	}
	return nil
}

// stopOverBudget evicts the leases that draw on a spent budget which stops running jobs.
func (p *Pass) stopOverBudget() {
	if !slices.ContainsFunc(p.Fleets, func(f *FleetView) bool { return f.spent() != nil }) {
		return
	}
	for l := range p.State.EachLease {
		name, gpus := p.State.TiedUp(l)
		if f := p.fleet(name); f != nil && !l.Evicting {
			stops := func(b *placement.SpentBudget) bool { return b.Stop && (b.Dollars || gpus > 0) }
			if slices.ContainsFunc(f.spent().binding(l.Request.Owner()), stops) && p.spend(1) {
				p.evict(l, placement.Key{}, placement.OverBudget)
			}
		}
	}
}

// overBudget reports whether a budget of the fleet's whole project is spent. It then keeps no machine for later.
func (p *Pass) overBudget(f *FleetView) bool {
	rules := p.State.Sharing().OwnerOf(f.Name)
	return rules != nil && len(f.spent()[placement.Owner{Project: rules.Name}]) > 0
}

func (p *Pass) retireOverBudget() {
	for _, f := range p.Fleets {
		if f.Cloud == nil || !p.overBudget(f) {
			continue
		}
		for _, h := range f.spareMachines() {
			p.retire(h, placement.RetireBudget)
		}
	}
}
