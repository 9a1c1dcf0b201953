package plant

import (
	"context"

	"github.com/berth-run/berth/internal/wire"
)

// Demand writes demands ahead in SQL, from which a new broker recovers, and then signals them.
func (p *Plant) Demand(ctx context.Context, project string, demands []wire.Demand) error {
	if len(demands) == 0 {
		return nil
	}
	if err := p.Store.RecordDemands(ctx, demands); err != nil {
		return err
	}
	for _, demand := range demands {
		if err := p.Courier.Demand(ctx, project, demand); err != nil {
			return err
		}
	}
	return nil
}

// Holdings reads all of a project's fleets and live instances, as its broker is told of them.
func (p *Plant) Holdings(ctx context.Context, project string) (wire.Holdings, error) {
	var holdings wire.Holdings
	fleets, err := p.Store.Fleets(ctx, project)
	if err != nil {
		return holdings, err
	}
	for _, fleet := range fleets {
		update, err := fleet.Update()
		if err != nil {
			return holdings, err
		}
		holdings.Fleets = append(holdings.Fleets, update)
	}
	instances, err := p.Store.Instances(ctx, project)
	for _, instance := range instances {
		holdings.Hosts = append(holdings.Hosts, instance.Update())
	}
	return holdings, err
}
